"""Sources of saliency: where people would look."""

from captioner.saliency.base import SaliencySource
from captioner.saliency.controls import Centre, Shuffled, Truth, Uniform
from captioner.saliency.elm import ElmEnsemble
from captioner.saliency.gbvs import Gbvs
from captioner.saliency.sam import Sam

SOURCES: dict[str, type[SaliencySource]] = {
    "sam": Sam,
    "elm": ElmEnsemble,
    "gbvs": Gbvs,
    "truth": Truth,
    "uniform": Uniform,
    "centre": Centre,
    "shuffled": Shuffled,
}
