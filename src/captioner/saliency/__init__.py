"""Saliency predictors, which estimate where people look, and the controls that they are compared with."""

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
