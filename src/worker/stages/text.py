"""Reads titles, slates, slides and other lettering in each keyframe."""

from archive.sidecar import ScreenText
from worker.stages.base import Stage, Work
from worker.stages.framing import unit

ALGORITHM_REVISION = 1  # raise by hand with any change of the models, or of what they are shown


class Text(Stage):
    name = "text"
    by_default = False

    def fingerprint(self) -> str:
        return str(ALGORITHM_REVISION)

    def load(self) -> None:
        from captioner.screen_text import TextReader

        self._reader = TextReader()

    def run(self, work: Work) -> None:
        """Whole frames, blank ones too: subtitles lie in the black bars, and idents across the colour bars."""
        from PIL import Image

        for keyframe in work.sidecar.keyframes():
            with Image.open(work.file(keyframe.image)) as image:
                lines = self._reader.read(image)
            keyframe.screen_text = []
            for line in lines:
                x, y, width, height = map(unit, line.box)
                found = ScreenText(text=line.text, box=(x, y, width, height), confidence=unit(line.confidence))
                keyframe.screen_text.append(found)
            work.progress(keyframe.time_s)
