"""Gives each keyframe a caption and a saliency map."""

from typing import TYPE_CHECKING

from archive.sidecar import Box, Caption, Keyframe, Region, Saliency, Word
from captioner import checkpoint
from shotscribe.pipeline.base import StageContext
from shotscribe.pipeline.boxes import in_frame, pixel_box, unit
from shotscribe.pipeline.head_start import KeyframeStage
from shotscribe.pipeline.stages.keyframe_analysis import KeyframeAnalysis, analyse_keyframe
from shotscribe.pipeline.stages.shared_captioner import load_captioner

if TYPE_CHECKING:
    from PIL.Image import Image

    from captioner import results

MAP_LONG_SIDE = 256


class Captions(KeyframeStage[tuple["results.Description", KeyframeAnalysis | None]]):
    name = "captions"

    def fingerprint(self) -> str:
        return checkpoint.fingerprint(self.settings.model)

    def models(self) -> list[str]:
        return checkpoint.model_names(self.settings.model, checkpoint.CAPTION_HEADS)

    def load(self) -> None:
        self._captioner = load_captioner(self.settings, self.name)

    @property
    def batch_size(self) -> int:
        return self._captioner.batch_size

    def analyse(
        self, context: StageContext, keyframes: list[Keyframe]
    ) -> list[tuple["results.Description", KeyframeAnalysis | None]]:
        pictures = [context.picture(keyframe) for keyframe in keyframes]
        return [
            (description, analyse_keyframe(description, keyframe, picture.size))
            for keyframe, picture, description in zip(
                keyframes, pictures, self._captioner.describe(pictures), strict=True
            )
        ]

    def run(self, context: StageContext) -> dict[str, KeyframeAnalysis]:
        """Returns what the same encoder pass found for the concepts stage, by keyframe image."""
        analyses = {}
        for keyframe, (description, analysis) in self.analyses(context):
            caption, saliency = description.caption, description.saliency
            keyframe.caption = _caption(caption, keyframe.picture_box) if caption else None
            keyframe.saliency = _saliency(saliency, keyframe, context) if saliency else None
            if analysis:
                analyses[keyframe.image] = analysis
        return analyses


def _caption(caption: "results.Caption", picture_box: Box) -> Caption:
    words = [
        Word(text=word.text, box=in_frame(word.box, picture_box), salient_share=unit(word.salient_share))
        for word in caption.words
    ]
    return Caption(text=caption.text, confidence=unit(caption.confidence), unsure=caption.unsure, words=words)


def _saliency(saliency: "results.Saliency", keyframe: Keyframe, context: StageContext) -> Saliency:
    asset = context.new_asset(f"{keyframe.frame:08}.png")
    video = context.sidecar.video
    _map_of_frame(saliency, keyframe.picture_box, video.width, video.height).save(context.file(asset))
    regions = [
        Region(box=in_frame(region.box, keyframe.picture_box), mass=unit(region.mass)) for region in saliency.regions
    ]
    return Saliency(map=asset, regions=regions)


def _map_of_frame(saliency: "results.Saliency", picture_box: Box, width: int, height: int) -> "Image":
    """Draw the picture's saliency map in its place in the frame, with black over the bars."""
    from PIL import Image

    scale = MAP_LONG_SIDE / max(width, height)
    frame = Image.new("L", (max(round(width * scale), 1), max(round(height * scale), 1)))
    left, top, right, bottom = pixel_box(picture_box, frame.size)
    frame.paste(saliency.render((right - left, bottom - top)), (left, top))
    return frame
