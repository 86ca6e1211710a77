import json

import numpy as np
import pytest
from pycocoevalcap.cider.cider import Cider as ReferenceCider

from captioner.data.fixations import FixatedImage
from captioner.evaluation import saliency_metrics as metrics
from captioner.evaluation.caption_metrics import score_captions
from captioner.evaluation.scores import Scores, paired_differences
from captioner.training.cider import Cider
from tests import needs

CANDIDATES = ["a cat sits on a mat", "two dogs run run in a park", "a red bus"]
EXPECTED = [["a cat sits on the mat", "a cat on a rug"], ["two dogs run in the park"], ["a blue train", "a bus"]]


def test_the_published_caption_scores(command):
    needs.program("java")
    folder = needs.shared("data/metrics")
    arguments = ["--references", folder / "coco_references.json", "--results", folder / "coco_results.json"]
    status, output, _ = command("eval", *arguments, "--json")
    published = json.loads((folder / "coco_published_scores.json").read_text())
    del published["source"], published["SPICE"]
    assert status == 0
    assert {metric: round(score, 3) for metric, score in json.loads(output).items()} == published


def test_the_saliency_reference_values():
    known = json.loads(needs.shared("data/metrics/saliency_reference.json").read_text())
    y, x = np.mgrid[:40, :40]
    predicted, uniform = np.exp(-0.5 * ((x - 20) ** 2 + (y - 20) ** 2) / np.sqrt(3200)), np.ones((40, 40))
    first, second = points = [np.array(image) for image in known["fixations_xy_per_image"]]
    densities = [FixatedImage("", 40, 40, 10, image).density() for image in points]
    each_nss = [metrics.nss(predicted, image) for image in points]
    measured = {
        "AUC_Judd_no_jitter": np.mean([metrics.auc_judd(predicted, image) for image in points]),
        "sAUC_per_fixation": [
            *metrics.shuffled_auc(predicted, first, second),
            *metrics.shuffled_auc(predicted, second, first),
        ],
        "NSS_image_mean": np.mean([values.mean() for values in each_nss]),
        "NSS_fixation_mean": np.concatenate(each_nss).mean(),
        "CC": np.mean([metrics.cc(predicted, density) for density in densities]),
        "SIM": np.mean([metrics.sim(predicted, density) for density in densities]),
        "SIM_vs_uniform": metrics.sim(predicted, uniform),
        "KL_gold_uniform": metrics.kl(predicted, uniform),
    }
    for name, value in measured.items():
        assert value == pytest.approx(known[name], abs=1e-5), name


def test_without_java_the_other_metrics_are_still_given(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    scores = score_captions(["A cat sits on the mat."], [["a cat sits on the mat"]]).overall
    assert (scores["METEOR"], scores["ROUGE_L"], scores["Bleu_4"]) == (None, 1, pytest.approx(1))
    assert "Java isn't installed" in capsys.readouterr().err


def test_line_breaks_in_a_caption_shift_no_other_caption():
    needs.program("java")
    scores = score_captions(
        ["a\rcat\u2028naps", "", "un café"], [["a cat naps"], ["a dog"], ["Un café."]], meteor=False
    )
    assert scores.per_image["ROUGE_L"] == [1, 0, 1]


def test_the_reward_is_pycocoevalcaps_cider():
    _, expected = ReferenceCider().compute_score(
        dict(enumerate(EXPECTED)), {n: [text] for n, text in enumerate(CANDIDATES)}
    )
    references = [[caption.split() for caption in captions] for captions in EXPECTED]
    cider = Cider(references)
    ours = [cider.scores([text.split()], captions)[0] for text, captions in zip(CANDIDATES, references, strict=True)]
    assert ours == pytest.approx(expected)


def test_pairing_finds_a_small_steady_gain_under_large_noise():
    generator = np.random.default_rng(1)
    theirs = generator.normal(1, 5, 400)
    ours = theirs + 0.02 + np.tile([-0.1, 0.1], 200)  # a standard error of 0.1 / √400
    (gap,) = paired_differences(Scores({}, {"CIDEr": ours}), Scores({}, {"CIDEr": theirs})).values()
    assert (gap.low, gap.mean, gap.high) == pytest.approx((0.02 - 0.0098, 0.02, 0.02 + 0.0098), abs=6e-4)
