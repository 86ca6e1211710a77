"""Programmes whose scenes are known, composed from clips and photographs. The two splits share no source."""

import json
import random
from dataclasses import dataclass
from functools import cache
from itertools import cycle

import av
import numpy as np
from PIL import Image, ImageEnhance

from ingest.sound.audio import SAMPLE_RATE, AudioReader

SIZE = (320, 180)
SHOTS_PER_SOURCE = 6
# Each entry is one place. Real edits keep their own framing and sound; the rest are framed anew for each shot.
EDITED_VIDEOS = {
    "tune": ["tears_of_steel_battle.webm"],
    "test": ["big_buck_bunny_opening.webm", "caminandes_llama_drama_av1.webm", "nasa_webb_cleanroom.mp4"],
}
CLIPS = {
    "tune": ["dog_on_grass*", "sign_language*", "cars_overhead*", "city_towers*", "sintel_snow*", "sintel_dragon*"],
    "test": ["bottles*", "people_enter_room*", "toy_*"],
}
PHOTOGRAPHS = {"tune": "val", "test": "test"}
MUSIC = {"tune": "tears_of_steel_battle.webm", "test": "big_buck_bunny_trailer.webm"}
SOUNDS = ("none", "each scene's own", "one piece of music")


@dataclass(eq=False)
class ComposedShot:
    image: Image.Image
    sound: np.ndarray | None = None


@dataclass
class Source:
    shots: list[ComposedShot]
    is_edit: bool = False
    is_video: bool = True
    loose: bool = False


@dataclass
class Programme:
    shots: list[ComposedShot]
    sounds: list[np.ndarray]  # each shot's, whose length is the shot's too
    starts: list[int]  # each scene's first shot
    sound: str
    grey: bool
    loose: bool


def frames_at(path, times_s):
    """Return the frame at or after each time, which is a share of the clip's length if `times_s` is a count."""
    with av.open(path) as container:
        if isinstance(times_s, int):
            times_s = np.linspace(0.05, 0.85, times_s) * container.duration / 1e6
        images = []
        for time_s in times_s:
            container.seek(int(time_s * 1e6))
            images.append(next(frame for frame in container.decode(video=0) if frame.time >= time_s).to_image())
        return images


@cache
def soundtrack(path):
    audio = AudioReader(path, 3600)
    return np.concatenate([second.samples for second in audio.read_mono(audio.soundtracks[:1])])


def random_crop(image, rng, loose=False):
    """Return a crop that is a little darker or lighter. Loose crops seldom overlap, like the views of a real scene."""
    width = min(image.width, image.height * 16 / 9) * (rng.uniform(0.25, 0.5) if loose else rng.uniform(0.45, 1))
    left, top = rng.uniform(0, image.width - width), rng.uniform(0, image.height - width * 9 / 16)
    view = image.resize(SIZE, Image.Resampling.BILINEAR, (left, top, left + width, top + width * 9 / 16))
    return ComposedShot(ImageEnhance.Brightness(view).enhance(rng.uniform(0.85, 1.15)))


def real_edit(path, entry):
    cuts_s = [0, *sorted(entry["cuts_s"] + [(each["start_s"] + each["end_s"]) / 2 for each in entry["gradual"]])]
    spans_s = [span for span in zip(cuts_s, [*cuts_s[1:], cuts_s[-1] + 2], strict=True) if span[1] - span[0] > 0.4]
    spans_s = [span for span in spans_s if sum(span) / 2 < entry["header_duration_s"] - 0.3]
    images = frames_at(path, [sum(span) / 2 for span in spans_s])
    sounds = [
        soundtrack(path)[int(start_s * 10) * SAMPLE_RATE // 10 : int(end_s * 10) * SAMPLE_RATE // 10]
        for start_s, end_s in spans_s
    ]
    return Source(
        [ComposedShot(image.resize(SIZE), sound) for image, sound in zip(images, sounds, strict=True)],
        is_edit=True,
        loose=True,
    )


def sources(data, split, photographs=28):
    rng = random.Random(split)
    manifest = {each["file"]: each for each in json.loads((data / "video/edited/manifest.json").read_bytes())["clips"]}
    found = [real_edit(data / "video/edited" / name, manifest[name]) for name in EDITED_VIDEOS[split]]
    for pattern in CLIPS[split]:
        paths = sorted((data / "video/single").glob(pattern))
        images = [image for path in paths for image in frames_at(path, SHOTS_PER_SOURCE // len(paths))]
        found.append(Source([random_crop(image, rng) for image in images]))
    entries = json.loads((data / f"coco/{PHOTOGRAPHS[split]}.json").read_bytes())["images"][:photographs]
    for entry, loose in zip(entries, cycle((False, True))):
        image = Image.open(data / "coco/images" / entry["file_name"]).convert("RGB")
        found.append(
            Source([random_crop(image, rng, loose) for _ in range(SHOTS_PER_SOURCE)], is_video=False, loose=loose)
        )
    return found


def draw_scene(unused, rng):
    """Return a scene's shots: mostly 3 to 6 of one source. One in five alternates between two unrelated sources."""
    source = unused.pop()
    if source.is_edit:
        first = rng.randrange(max(len(source.shots) - 8, 1))
        return source.shots[first : first + rng.randint(4, 14)]
    if rng.random() < 0.2:
        sides = rng.choice(source.shots), rng.choice(unused.pop().shots)
        return [sides[number % 2] for number in range(rng.randint(4, 7))]
    return rng.sample(source.shots, rng.randint(3, 6))


def noise(samples, shape_db, random_state):
    spectrum = np.fft.rfft(random_state.normal(size=samples))
    places = np.log(np.maximum(np.fft.rfftfreq(samples, 1 / SAMPLE_RATE), 50) / 50) / np.log(160)
    gains_db = np.interp(places, np.linspace(0, 1, len(shape_db)), shape_db)
    return np.fft.irfft(spectrum * 10 ** (gains_db / 20), samples).astype(np.float32)


def room_sounds(shots, lengths, voice, random_state):
    """Yield each shot's sound: a background that changes a little between shots, with a voice over about half."""
    shape_db = random_state.normal(-40, 6) + np.linspace(12, -12, 6) + random_state.normal(0, 5, 6)
    for shot, length in zip(shots, lengths, strict=True):
        sound = noise(length, shape_db + random_state.normal(0, 2, 6), random_state)
        if random_state.random() < 0.5:
            sound += voice[random_state.integers(len(voice) - length) :][:length]
        yield sound if shot.sound is None or len(shot.sound) < SAMPLE_RATE else shot.sound[: 4 * SAMPLE_RATE]


def compose_programme(data, split, pool, seed, scenes=6):
    """Return a random programme. One in seven is grey. Videos, being few, are drawn three times as often as photos."""
    rng, random_state = random.Random(f"{split} {seed}"), np.random.default_rng(seed)
    programme = Programme([], [], [], SOUNDS[seed % 3], grey=seed % 7 == 6, loose=seed % 2 == 1)
    pool = [source for source in pool if source.loose == programme.loose]
    unused = sorted(pool, key=lambda source: rng.random() ** (1 / 3 if source.is_video else 1))
    voice, music = (soundtrack(data / "video/edited" / name) for name in ("nasa_webb_cleanroom.mp4", MUSIC[split]))
    for _ in range(scenes):
        shots = draw_scene(unused, rng)
        lengths = [rng.choice((12, 16, 20, 30)) * SAMPLE_RATE // 10 for _ in shots]
        programme.starts.append(len(programme.shots))
        programme.shots += shots
        own = programme.sound == SOUNDS[1]
        programme.sounds += room_sounds(shots, lengths, voice, random_state) if own else map(np.zeros, lengths)
    if programme.sound == SOUNDS[2]:
        ends = np.cumsum([len(sound) for sound in programme.sounds])
        programme.sounds = np.split(np.resize(music, ends[-1]), ends[:-1])
    return programme
