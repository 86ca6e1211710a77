"""Gives each keyframe its concepts and search vector, and each shot its poster and crops."""

from archive.sidecar import Concept, Shot, Vectors
from worker.stages.base import Stage, Work
from worker.stages.captions import load_captioner
from worker.stages.findings import Finding, finding_of
from worker.stages.framing import unit


class Concepts(Stage):
    name = "concepts"

    def fingerprint(self) -> str:
        from captioner.checkpoint import concepts_fingerprint

        return concepts_fingerprint(self.settings.model)

    def load(self) -> None:
        with_captions = "captions" in self.settings.stages
        self._captioner = load_captioner(self.settings.model, self.settings.device, with_captions, True)

    def run(self, work: Work) -> None:
        for keyframes in work.keyframe_batches(self._captioner.batch_size):
            unseen = [keyframe for keyframe in keyframes if keyframe.image not in work.findings]
            pictures = [work.picture(keyframe) for keyframe in unseen]
            descriptions = self._captioner.describe(pictures, captions=False)
            for keyframe, picture, description in zip(unseen, pictures, descriptions, strict=True):
                if finding := finding_of(description, keyframe, picture.size):
                    work.findings[keyframe.image] = finding
        _store_contents(work)
        for shot in work.sidecar.shots:
            _choose_poster(shot, work.findings)


def _store_contents(work: Work) -> None:
    import numpy as np

    from captioner.config import ENCODER

    vectors: list[np.typing.NDArray[np.float32]] = []
    for keyframe in work.sidecar.keyframes():
        keyframe.concepts, keyframe.vector_row = [], None
        if finding := work.findings.get(keyframe.image):
            keyframe.concepts = [
                Concept(label=concept.label, score=unit(concept.score), prominence=unit(concept.prominence))
                for concept in finding.contents.concepts
            ]
            keyframe.vector_row = len(vectors)
            vectors.append(finding.contents.vector)
    work.sidecar.vectors = Vectors(file=work.new_asset("vectors.npy"), encoder=ENCODER) if vectors else None
    if work.sidecar.vectors:
        np.save(work.file(work.sidecar.vectors.file), np.array(vectors, np.float16))


def _choose_poster(shot: Shot, findings: dict[str, Finding]) -> None:
    """The keyframe with the clearest subject."""
    seen = {place: findings[frame.image] for place, frame in enumerate(shot.keyframes) if frame.image in findings}
    shot.poster = max(seen, key=lambda place: seen[place].focus, default=0)
    shot.crops = seen[shot.poster].crops if seen else {}
