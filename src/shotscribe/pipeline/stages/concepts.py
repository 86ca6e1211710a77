"""Gives each keyframe its concepts and search vector, and each shot its poster and crops."""

from archive.sidecar import Concept, Shot, Vectors
from shotscribe.pipeline.base import Stage, StageContext
from shotscribe.pipeline.boxes import unit
from shotscribe.pipeline.stages.captions import load_captioner
from shotscribe.pipeline.stages.findings import Finding, finding_of


class Concepts(Stage):
    name = "concepts"

    def fingerprint(self) -> str:
        from captioner.checkpoint import concepts_fingerprint

        return concepts_fingerprint(self.settings.model)

    def load(self) -> None:
        with_captions = "captions" in self.settings.stages
        self._captioner = load_captioner(self.settings.model, self.settings.device, with_captions, True)

    def run(self, context: StageContext) -> None:
        for keyframes in context.keyframe_batches(self._captioner.batch_size):
            unseen = [keyframe for keyframe in keyframes if keyframe.image not in context.findings]
            pictures = [context.picture(keyframe) for keyframe in unseen]
            descriptions = self._captioner.describe(pictures, captions=False)
            for keyframe, picture, description in zip(unseen, pictures, descriptions, strict=True):
                if finding := finding_of(description, keyframe, picture.size):
                    context.findings[keyframe.image] = finding
        _store_contents(context)
        for shot in context.sidecar.shots:
            _choose_poster(shot, context.findings)


def _store_contents(context: StageContext) -> None:
    import numpy as np

    from captioner.config import ENCODER

    vectors: list[np.typing.NDArray[np.float32]] = []
    for keyframe in context.sidecar.keyframes():
        keyframe.concepts, keyframe.vector_row = [], None
        if finding := context.findings.get(keyframe.image):
            keyframe.concepts = [
                Concept(label=concept.label, score=unit(concept.score), prominence=unit(concept.prominence))
                for concept in finding.contents.concepts
            ]
            keyframe.vector_row = len(vectors)
            vectors.append(finding.contents.vector)
    context.sidecar.vectors = Vectors(file=context.new_asset("vectors.npy"), encoder=ENCODER) if vectors else None
    if context.sidecar.vectors:
        np.save(context.file(context.sidecar.vectors.file), np.array(vectors, np.float16))


def _choose_poster(shot: Shot, findings: dict[str, Finding]) -> None:
    """The keyframe with the clearest subject."""
    seen = {place: findings[frame.image] for place, frame in enumerate(shot.keyframes) if frame.image in findings}
    shot.poster = max(seen, key=lambda place: seen[place].focus, default=0)
    shot.crops = seen[shot.poster].crops if seen else {}
