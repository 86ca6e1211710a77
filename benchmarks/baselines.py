"""Baselines built without shotscribe's pipeline, for `speed.py` to time. `stack` needs `pip install decord`."""

import argparse


def find_shots(video):
    import scenedetect

    return scenedetect.detect(video, scenedetect.AdaptiveDetector(), start_in_scene=True)


def caption_shots(video):
    """PySceneDetect, then decord for each shot's middle frame, then our model one frame at a time."""
    from captioner.inference import Captioner  # torch must be loaded before decord

    captioner = Captioner.load()

    import decord
    from PIL import Image

    shots = find_shots(video)
    reader = decord.VideoReader(video)
    middles = ((start.frame_num + end.frame_num) // 2 for start, end in shots)
    return [captioner.describe([Image.fromarray(reader[middle].asnumpy())]) for middle in middles]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", choices=("scenedetect", "stack"))
    parser.add_argument("video")
    given = parser.parse_args()
    work = find_shots if given.baseline == "scenedetect" else caption_shots
    print(len(work(given.video)), "shots")
