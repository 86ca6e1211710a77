"""A test set, ready to score any number of models on the same images."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from captioner.data.captions import read_captions, read_results
from captioner.data.fixations import read_fixations
from captioner.devices import choose_device
from captioner.errors import refuse_all
from captioner.evaluation.caption_metrics import score_captions
from captioner.evaluation.predictions import Predictor
from captioner.evaluation.report import write_report
from captioner.evaluation.saliency_metrics import score_saliency
from captioner.evaluation.scores import Scores
from captioner.progress import note


@dataclass(frozen=True)
class Pictures:
    folders: Sequence[Path]
    cache: Path
    device: str = "auto"

    def predictor(self, file_names: Sequence[str]) -> Predictor:
        return Predictor(file_names, self.folders, self.cache, choose_device(self.device))


class SaliencyExam:
    def __init__(self, fixations: Path, pictures: Pictures) -> None:
        self.images = read_fixations(fixations)
        self.predictor = pictures.predictor([image.file_name for image in self.images])

    def score(self, model: str) -> Scores:
        return score_saliency(self.predictor.saliency(model), self.images)


class CaptionExam:
    def __init__(
        self, references: Path, pictures: Pictures, maps: Sequence[Path] = (), results: Path | None = None
    ) -> None:
        """With `results`, only the images that it captions are scored, as in COCO's own tools."""
        self.images, self.pictures, self.maps = read_captions(references, "test"), pictures, maps
        if results:
            answered = read_results(results).keys()
            refuse_all(sorted(answered - {image.id for image in self.images}), f"in {results} have no references")
            if len(answered) < len(self.images):
                note(f"Scoring the {len(answered)} of {len(self.images)} images that {results} captions.")
            self.images = [image for image in self.images if image.id in answered]

    @cached_property
    def predictor(self) -> Predictor:
        return self.pictures.predictor([image.file_name for image in self.images])

    def score(self, entrant: str | Path, *, meteor: bool = True, report: Path | None = None) -> Scores:
        """A path is a results file, and a string names a model."""
        references = [image.captions for image in self.images]
        if isinstance(entrant, Path):
            results = read_results(entrant)
            refuse_all([image.id for image in self.images if image.id not in results], f"have no caption in {entrant}")
            return score_captions([results[image.id] for image in self.images], references, meteor=meteor)
        predictions = self.predictor.captions(entrant, self.maps)
        scores = score_captions([prediction.caption.text for prediction in predictions], references, meteor=meteor)
        if report:
            write_report(report, entrant, predictions, references, scores)
        return scores
