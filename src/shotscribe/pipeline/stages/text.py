"""Reads titles, slates, slides and other lettering in each keyframe."""

from archive.sidecar import ScreenText
from shotscribe.pipeline.base import Stage, StageContext
from shotscribe.pipeline.boxes import unit

ALGORITHM_REVISION = 1  # raise by hand with any change of the models, or of what they are shown


class Text(Stage):
    name = "text"

    def fingerprint(self) -> str:
        return str(ALGORITHM_REVISION)

    def models(self) -> list[str]:
        return ["PP-OCRv6 small"]

    def load(self) -> None:
        from shotscribe.pipeline.ocr import TextReader

        self._reader = TextReader()

    def run(self, context: StageContext) -> None:
        """Read whole frames, blank ones too: subtitles lie in the black bars, and idents across the colour bars."""
        from PIL import Image

        for keyframe in context.sidecar.keyframes():
            with Image.open(context.file(keyframe.image)) as image:
                lines = self._reader.read(image)
            keyframe.screen_text = []
            for line in lines:
                x, y, width, height = map(unit, line.box)
                found = ScreenText(text=line.text, box=(x, y, width, height), confidence=unit(line.confidence))
                keyframe.screen_text.append(found)
            context.progress(keyframe.time_s)
