"""An example stage: labels shots as low key or high key, and their colours as warm or cool."""

from PIL import ImageStat

import shotscribe

# In levels of 0 to 255.
LOW_KEY_MEDIAN = 50
HIGH_KEY_MEDIAN = 190
MIN_COLOUR_CAST = 30


class Lighting(shotscribe.Stage):
    name = "lighting"

    def fingerprint(self) -> str:
        return f"{LOW_KEY_MEDIAN}-{HIGH_KEY_MEDIAN}-{MIN_COLOUR_CAST}"

    def run(self, context: shotscribe.StageContext) -> None:
        for shot in context.sidecar.shots:
            keyframe = shot.keyframes[len(shot.keyframes) // 2]
            if keyframe.blank:
                continue
            picture = context.picture(keyframe)
            (brightness,) = ImageStat.Stat(picture.convert("L")).median
            red, _, blue = ImageStat.Stat(picture).mean
            if not LOW_KEY_MEDIAN < brightness < HIGH_KEY_MEDIAN:
                context.add_label(shot.start_s, shot.end_s, "low key" if brightness <= LOW_KEY_MEDIAN else "high key")
            if abs(red - blue) >= MIN_COLOUR_CAST:
                context.add_label(shot.start_s, shot.end_s, "warm colours" if red > blue else "cool colours")
