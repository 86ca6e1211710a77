"""Small videos whose sound a test chooses."""

import io
import subprocess
import wave
from functools import cache

import numpy as np
from scipy.signal import resample_poly

from ingest.sound.audio import RATE, Audio
from tests.ingest.films import read
from tests.needs import program

PICTURE = "-f lavfi -i testsrc2=s=64x48:r=25:d={}"


def ffmpeg(arguments, *rest):
    """The last argument is the file to write, and is returned."""
    words = [*arguments.split(), *map(str, rest)]
    subprocess.run([program("ffmpeg"), "-v", "error", "-y", *words[:-1], "-threads", "1", words[-1]], check=True)
    return rest[-1]


def wav(path, *channels):
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels), 2, RATE, 0, "NONE", ""))
        file.writeframes((np.stack(channels, 1).clip(-1, 1) * 32767).astype("<i2").tobytes())
    return path


def film(path, *tracks, options="-c:a pcm_s16le", before_sound=""):
    """Each track is an array or a list of its channels, and the picture is as long as the first."""
    tracks = [track if isinstance(track, list) else [track] for track in tracks]
    files = [wav(path.with_suffix(f".{number}.wav"), *track) for number, track in enumerate(tracks)]
    inputs = " ".join(f"{before_sound} -i {file}" for file in files)
    maps = " ".join(f"-map {number}" for number in range(len(tracks) + 1))
    return ffmpeg(f"{PICTURE.format(len(tracks[0][0]) / RATE)} {inputs} {maps} -c:v mpeg2video -bf 2 {options}", path)


def laid_out(length_s, *sounds):
    """Silence with each (start_s, samples) in it."""
    samples = np.zeros(round(length_s * RATE), np.float32)
    for start_s, sound in sounds:
        samples[round(start_s * RATE) :][: len(sound)] += sound
    return samples


def beeps(length_s, *starts_s):
    return laid_out(length_s, *((start_s, 0.5 * np.sin(np.arange(RATE // 5) * 0.4)) for start_s in starts_s))


@cache
def spoken(text, voice="en-us"):
    output = subprocess.run([program("espeak-ng"), "-v", voice, "-s", "150", "--stdout", text], capture_output=True)
    with wave.open(io.BytesIO(output.stdout)) as file:
        samples = np.frombuffer(output.stdout[44:], "<i2") / 32768
        return np.trim_zeros(resample_poly(samples, RATE, file.getframerate()).astype(np.float32))


def audio_of(path):
    return Audio(path, read(path)[1].duration_s)


def beeps_heard_s(audio, soundtrack=None):
    loud_s = [
        start_s + np.flatnonzero(np.abs(samples) > 0.05) / RATE
        for _, start_s, samples in audio.read([soundtrack or audio.soundtracks[0]])
    ]
    times_s = np.sort(np.concatenate([[], *loud_s]))
    return times_s[np.diff(times_s, prepend=-1) > 0.1].tolist()
