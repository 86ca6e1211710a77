import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import typer.main
from PIL import Image

from captioner.cli import app
from tests import needs


def test_caption_goes_on_past_bad_files(command, photographs, tmp_path):
    (tmp_path / "reel").mkdir()
    photographs["cat"].save(tmp_path / "reel" / "[red]Käthe.JPG")
    Image.new("RGB", (9, 9)).save(tmp_path / "black.png")
    for name in ("broken.jpg", "._black.png", "notes.txt"):
        (tmp_path / name).write_text("no image")
    status, output, errors = command("caption", tmp_path, tmp_path / "gone.jpg", "--json")
    black, cat = json.loads(output)
    assert status == 1
    assert (black["file"], black["caption"]) == (str(tmp_path / "black.png"), None)
    assert (cat["file"], "cat" in cat["caption"]) == (str(tmp_path / "reel" / "[red]Käthe.JPG"), True)
    assert re.findall(r"(\w+\.\w+): no", errors) == ["broken.jpg", "gone.jpg"]


def test_saliency_maps_are_grey_and_the_size_of_their_images(command, photographs, tmp_path):
    photographs["astronaut"].resize((500, 400)).save(tmp_path / "a.b.jpg")
    assert command("saliency", tmp_path / "a.b.jpg", "--out", tmp_path / "maps")[0] == 0
    with Image.open(tmp_path / "maps" / "a.b.png") as written:
        assert (written.mode, written.size) == ("L", (500, 400))
        assert divmod(np.argmax(written), 500) == pytest.approx((95, 220), abs=35)  # her face


def test_saliency_overwrites_neither_a_map_nor_an_image(command, photographs, tmp_path):
    for name in ("a.jpg", "A.png"):
        photographs["cat"].save(tmp_path / name)
    status, _, errors = command("saliency", tmp_path, "--out", tmp_path / "maps")
    assert (status, "would both be written" in errors, (tmp_path / "maps").exists()) == (2, True, False)
    status, _, errors = command("saliency", tmp_path / "A.png", "--out", tmp_path)
    assert (status, "would replace that image" in errors) == (2, True)


def test_eval_scores_the_captions_that_caption_gives(command, data_set, tmp_path, monkeypatch, float32):
    monkeypatch.setenv("CAPTIONER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", "")  # METEOR is slow to start
    images = json.loads((data_set / "four.json").read_text())["images"]
    said = json.loads(command("caption", *(f"images/{image['file_name']}" for image in images), "--json")[1])
    rows = [{"image_id": image["id"], "caption": row["caption"]} for image, row in zip(images, said, strict=True)]
    (results := tmp_path / "results.json").write_text(json.dumps(rows))
    status, output, _ = command(
        "eval", "--references", "four.json", "--images", "images", "--against", results, "--json"
    )
    scores = json.loads(output)
    assert (status, scores["CIDEr"] > 0) == (0, True)
    assert scores["difference"]["ROUGE_L"]["mean"] == pytest.approx(0, abs=0.02)  # the cache rounds to half precision


def test_the_report_shows_each_word_and_keeps_text_as_text(command, data_set, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    shutil.copy(data_set / "images/cat0.png", tmp_path / "<b>.png")
    (tmp_path / "own.csv").write_text("image,caption\n<b>.png,<script>a cat</script>")
    command("eval", "--references", tmp_path / "own.csv", "--images", tmp_path, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;a cat" in page
    assert not re.search("<script|<b>", page)
    assert page.count("<figure>") == len(re.search("<h2>(.*)</h2>", page)[1].split())


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("eval", 2, "either --references or --fixations"),
        ("eval --references captions.json", 2, "needs --images"),
        ("eval --references gone.json --images images", 1, "gone.json: No such file"),
        ("eval --fixations captions.json --images images", 1, "captions.json: expected"),
        ("eval --references captions.json --results fixations.json", 1, "fixations.json: expected a list"),
        ("caption images --model ~nonesuch", 1, "neither a checkpoint folder nor a preset"),
        ("train nonesuch --train a --val b --images c --out d", 2, "neither a TOML file nor a recipe"),
    ],
)
def test_mistakes_get_a_message(command, arguments, status, message):
    got, output, errors = command(*arguments.split())
    assert (got, output) == (status, "")
    assert message in errors


def test_an_env_file_that_is_not_utf_8_gets_a_message(command, tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("SHOTSCRIBE_MODEL=gbvs", encoding="utf-16")
    monkeypatch.chdir(tmp_path)
    assert "can't read .env: it is UTF-16" in command("caption", ".")[2]


def test_help_starts_without_torch():
    check = "import sys, captioner.cli, captioner.checkpoint; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_every_command_and_flag_is_documented():
    manual = "".join((needs.ROOT / "docs" / f"{page}.md").read_text() for page in ("models", "research/attention"))
    for name, command in typer.main.get_command(app).commands.items():
        assert f"captioner {name}" in manual
        assert not [flag for option in command.params for flag in option.opts if flag[0] == "-" and flag not in manual]
