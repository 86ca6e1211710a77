import base64
import json
import re
from xml.etree import ElementTree

import pytest
from pytest import approx  # noqa: PT013

from captioner.analysis.inputs.detector import Detector
from captioner.errors import ModelError
from captioner.sentences import SentenceEncoder
from tests import needs
from tests.captioner.analysis.conftest import edit


@pytest.fixture
def analyze(command, case):
    def run(*more):
        files = {"--captions": "human.json", "--instances": "instances.json", "--fixations": "fixations.json"}
        return command("analyze", *(part for flag, name in files.items() for part in (flag, case / name)), *more)

    return run


def check_main_figures(found):
    assert found["p_fixated_given_described"] == approx(5 / 6)
    assert found["p_described_given_fixated"] == approx(5 / 8)
    assert found["p_described_given_present"] == approx(6 / 10)
    assert found["attention_by_order"] == approx([1.45 / 3, 0.25])


def test_three_files_give_the_papers_figures(analyze):
    needs.program("link-parser")
    status, output, errors = analyze("--json")
    check_main_figures(found := json.loads(output))
    assert (status, errors, found["stand_ins"]) == (0, "", {})
    assert found["sentence_statistics"] == {"grammatical": 3 / 4, "has_verb": 2 / 3, "active": 1 / 2, "passive": 1 / 2}


def test_they_need_neither_the_parser_nor_the_encoder(analyze, monkeypatch, case):
    def offline():
        raise ModelError("can't load the sentence encoder")

    monkeypatch.setenv("PATH", str(case))
    monkeypatch.setattr(SentenceEncoder, "load", offline)
    status, output, errors = analyze("--json")
    check_main_figures(found := json.loads(output))
    assert (status, found["sentence_statistics"]) == (0, None)
    assert "apt install link-grammar" in errors
    assert "sentence encoder" in errors
    assert analyze("--active-only")[0] == 1


def test_active_only(analyze):
    needs.program("link-parser")
    found = json.loads(analyze("--active-only", "--json")[1])
    assert (found["images"], found["attention_by_order"]) == (1, [0.5, 0])  # only "A dog is chasing a ball."


def test_corrections_are_used_and_never_overwritten(analyze, case):
    mapping = case / "nouns.csv"
    check_main_figures(json.loads(analyze("--mapping", mapping, "--json")[1]))
    corrected = mapping.read_bytes().replace(b"ball,sports ball", b"ball,").replace(b"kitten,", b"cub,")
    mapping.write_bytes(corrected)
    _, output, errors = analyze("--mapping", mapping, "--json")
    assert json.loads(output)["p_fixated_given_described"] == 1
    assert "lacks 1 of the nouns, such as 'kitten'" in errors
    assert analyze("--mapping", mapping, "--report", mapping)[0] == 2
    assert mapping.read_bytes() == corrected


def test_users_text_stays_text_in_the_report_and_the_terminal(analyze, case):
    odd = "<b>$\\x$ [/red] {{1}}"
    edit(case / "instances.json", lambda stored: stored["categories"][1].update(name=odd))
    edit(case / "human.json", lambda stored: stored["annotations"][0].update(caption="A dog <script>runs</script>."))
    (case / "human.json").rename(captions := case / "<i>[b]$_$.json")
    (case / "human.json").write_bytes(captions.read_bytes())
    status, output, _ = analyze("--captions", captions, "--report", case / "out" / "report.html")
    page = (case / "out" / "report.html").read_text()
    assert (status, "<i>[b]$_$" in output) == (0, True)
    assert not re.search("<(script|b|i)>|stand-in", page)
    assert "A dog &lt;script&gt;" in page
    drawings = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'svg\+xml;base64,([^"]+)', page)]
    assert len(drawings) == 3
    assert any(odd in text for drawing in drawings for text in drawing.itertext())


def test_captions_that_name_nothing_give_nulls_and_a_report(analyze, case):
    edit(case / "instances.json", lambda stored: stored.update(annotations=[], categories=[]))
    status, output, _ = analyze("--json", "--report", case / "report.html")
    found = json.loads(output, parse_constant=pytest.fail)
    assert (status, found["p_fixated_given_described"], found["attention_by_order"]) == (0, None, [])


def test_models_stand_in_for_everything_and_are_labelled(command, photographs, tmp_path, monkeypatch):
    photographs["cat"].save(tmp_path / "cat.jpg")
    arguments = ["analyze", "--images", tmp_path, "--detector-side", 200, "--json"]
    status, output, _ = command(*arguments, "--report", tmp_path / "report.html")
    found, page = json.loads(output), (tmp_path / "report.html").read_text()
    assert (status, found["sets"][0]["stand_in"], found["categories"][0]["name"]) == (0, True, "cat")
    assert found["attention_by_order"][0] > 0.9
    assert all(f"Stand-in for {role}" in page for role in ("objects", "fixations", "captions"))
    assert found["stand_ins"].keys() == {"objects", "fixations", "captions"}
    monkeypatch.setattr(Detector, "_load", lambda _: pytest.fail("the objects were cached"))
    assert json.loads(command(*arguments)[1]) == found


def test_wrong_usage_and_bad_files(command, analyze, case):
    status, _, errors = command("analyze", "--captions", case / "human.json")
    assert (status, "--instances and --fixations, or --images" in errors) == (2, True)
    assert analyze("--model", "default")[0] == 2
    (case / "instances.json").write_text("{")
    status, output, errors = analyze("--json")
    assert (status, output, "instances.json, line 1" in errors) == (1, "", True)
