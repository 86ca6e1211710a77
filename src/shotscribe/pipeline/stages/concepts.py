"""Gives each keyframe its concepts and search vector, and each shot its poster, crops and size."""

from archive.sidecar import Concept, Keyframe, Shot, Vectors
from captioner import checkpoint
from captioner.config import SIGLIP
from shotscribe.pipeline.base import StageContext
from shotscribe.pipeline.boxes import unit
from shotscribe.pipeline.head_start import KeyframeStage
from shotscribe.pipeline.stages.keyframe_analysis import KeyframeAnalysis, analyse_keyframe
from shotscribe.pipeline.stages.shared_captioner import load_captioner, own_labels


class Concepts(KeyframeStage[KeyframeAnalysis | None]):
    name = "concepts"
    receives = ("captions",)

    def fingerprint(self) -> str:
        return checkpoint.concepts_fingerprint(self.settings.model, own_labels(self.settings))

    def models(self) -> list[str]:
        return checkpoint.model_names(self.settings.model, checkpoint.CONCEPT_HEADS)

    def load(self) -> None:
        self._captioner = load_captioner(self.settings, self.name)

    @property
    def batch_size(self) -> int:
        return self._captioner.batch_size

    def analyse(self, context: StageContext, keyframes: list[Keyframe]) -> list[KeyframeAnalysis | None]:
        received = context.received.get("captions", {})
        found = {keyframe.image: received.get(keyframe.image) for keyframe in keyframes}
        unseen = [keyframe for keyframe in keyframes if keyframe.image not in received]
        pictures = [context.picture(keyframe) for keyframe in unseen]
        descriptions = self._captioner.describe(pictures, captions=False)
        for keyframe, picture, description in zip(unseen, pictures, descriptions, strict=True):
            found[keyframe.image] = analyse_keyframe(description, keyframe, picture.size)
        return list(found.values())

    def run(self, context: StageContext) -> None:
        analyses = {keyframe.image: analysis for keyframe, analysis in self.analyses(context) if analysis}
        _store_contents(context, analyses)
        for shot in context.sidecar.shots:
            _choose_poster(shot, analyses)
            _set_attributes(shot, context, analyses.get(shot.poster_keyframe().image))


def _store_contents(context: StageContext, analyses: dict[str, KeyframeAnalysis]) -> None:
    import numpy as np

    vectors: list[np.typing.NDArray[np.float32]] = []
    for keyframe in context.sidecar.keyframes():
        keyframe.concepts, keyframe.vector_row = [], None
        if analysis := analyses.get(keyframe.image):
            keyframe.concepts = [
                Concept(label=concept.label, score=unit(concept.score), prominence=unit(concept.prominence))
                for concept in analysis.contents.concepts
            ]
            keyframe.vector_row = len(vectors)
            vectors.append(analysis.contents.vector)
    context.sidecar.vectors = None
    if vectors:
        encoder = next(iter(analyses.values())).contents.encoder
        context.sidecar.vectors = Vectors(file=context.new_asset("vectors.npy"), encoder=encoder)
        np.save(context.file(context.sidecar.vectors.file), np.array(vectors, np.float16))


def _choose_poster(shot: Shot, analyses: dict[str, KeyframeAnalysis]) -> None:
    """Make the keyframe with the clearest subject the shot's poster."""
    seen = {place: analyses[frame.image] for place, frame in enumerate(shot.keyframes) if frame.image in analyses}
    shot.poster = max(seen, key=lambda place: seen[place].focus, default=0)
    shot.crops = seen[shot.poster].crops if seen else {}


def _set_attributes(shot: Shot, context: StageContext, poster: KeyframeAnalysis | None) -> None:
    """Set the shot's size from its poster's vector, and its colour if an older shots stage left that out."""
    from ingest.keyframes.monochrome import shot_colour
    from shotscribe.pipeline.shot_size import shot_size

    shot.size = shot_size(poster.contents.vector) if poster and poster.contents.encoder == SIGLIP else None
    shot.colour = shot.colour or shot_colour(context.picture(each) for each in shot.keyframes if not each.blank)
