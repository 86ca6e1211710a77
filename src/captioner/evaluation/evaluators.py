"""Scores any number of models on the same test set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from captioner.data.captions import read_captions, read_results
from captioner.data.fixations import read_fixations
from captioner.devices import choose_device
from captioner.errors import raise_for_bad_images
from captioner.evaluation.caption_metrics import score_captions
from captioner.evaluation.predictions import Predictor
from captioner.evaluation.report import write_report
from captioner.evaluation.saliency_metrics import score_saliency
from captioner.evaluation.scores import Scores
from captioner.progress import print_status


@dataclass(frozen=True)
class ImageSource:
    """The folders that hold a test set's images, and the cache and device for their features."""

    folders: Sequence[Path]
    cache: Path
    device: str = "auto"

    def predictor(self, file_names: Sequence[str]) -> Predictor:
        return Predictor(file_names, self.folders, self.cache, choose_device(self.device))


class SaliencyEvaluator:
    """Scores models' saliency against a file of eye fixations."""

    def __init__(self, fixations: Path, image_source: ImageSource) -> None:
        self.images = read_fixations(fixations)
        self.predictor = image_source.predictor([image.file_name for image in self.images])

    def score(self, model: str) -> Scores:
        return score_saliency(self.predictor.saliency(model), self.images)


class CaptionEvaluator:
    """Scores captions against a file of references."""

    def __init__(
        self, references: Path, image_source: ImageSource, maps: Sequence[Path] = (), results: Path | None = None
    ) -> None:
        """With `results`, only the images that it captions are scored, as in COCO's own tools."""
        self.images, self.image_source, self.maps = read_captions(references, "test"), image_source, maps
        if results:
            answered = read_results(results).keys()
            raise_for_bad_images(
                sorted(answered - {image.id for image in self.images}), f"in {results} have no references"
            )
            if len(answered) < len(self.images):
                print_status(f"Scoring the {len(answered)} of {len(self.images)} images that {results} captions.")
            self.images = [image for image in self.images if image.id in answered]

    @cached_property
    def predictor(self) -> Predictor:
        return self.image_source.predictor([image.file_name for image in self.images])

    def score(self, system: str | Path, *, meteor: bool = True, report: Path | None = None) -> Scores:
        """Score a results file (a path) or a model (a string). `report` is an HTML file to write."""
        references = [image.captions for image in self.images]
        if isinstance(system, Path):
            results = read_results(system)
            raise_for_bad_images(
                [image.id for image in self.images if image.id not in results], f"have no caption in {system}"
            )
            return score_captions([results[image.id] for image in self.images], references, meteor=meteor)
        predictions = self.predictor.captions(system, self.maps)
        scores = score_captions([prediction.caption.text for prediction in predictions], references, meteor=meteor)
        if report:
            write_report(report, system, predictions, references, scores)
        return scores
