"""Small videos whose sound a test chooses."""

import io
import subprocess
import wave
from functools import cache

import numpy as np
from scipy.signal import resample_poly

from ingest.sound.audio import SAMPLE_RATE, AudioReader
from tests.needs import program

PICTURE = "-f lavfi -i testsrc2=s=64x48:r=25:d={}"


def ffmpeg(arguments, *rest):
    """Run ffmpeg and return the last argument, which is the file to write."""
    words = [*arguments.split(), *map(str, rest)]
    subprocess.run([program("ffmpeg"), "-v", "error", "-y", *words[:-1], "-threads", "1", words[-1]], check=True)
    return rest[-1]


def wav(path, *channels):
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels), 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((np.stack(channels, 1).clip(-1, 1) * 32767).astype("<i2").tobytes())
    return path


def write_video(path, *tracks, options="-c:a pcm_s16le", before_sound=""):
    """Write a video as long as the first track. Each track is an array, or a list of its channels."""
    tracks = [track if isinstance(track, list) else [track] for track in tracks]
    files = [wav(path.with_suffix(f".{number}.wav"), *track) for number, track in enumerate(tracks)]
    inputs = " ".join(f"{before_sound} -i {file}" for file in files)
    maps = " ".join(f"-map {number}" for number in range(len(tracks) + 1))
    return ffmpeg(
        f"{PICTURE.format(len(tracks[0][0]) / SAMPLE_RATE)} {inputs} {maps} -c:v mpeg2video -bf 2 {options}", path
    )


def srt(*texts):
    """Return subtitles with a cue of half a second for each text, from 0.5 s and a second apart."""
    return "".join(f"{n + 1}\n00:00:0{n},500 --> 00:00:0{n + 1},000\n{text}\n\n" for n, text in enumerate(texts))


def place_sounds(length_s, *sounds):
    """Return silence with each (start_s, samples) in it."""
    samples = np.zeros(round(length_s * SAMPLE_RATE), np.float32)
    for start_s, sound in sounds:
        samples[round(start_s * SAMPLE_RATE) :][: len(sound)] += sound
    return samples


def beeps(length_s, *starts_s):
    return place_sounds(length_s, *((start_s, 0.5 * np.sin(np.arange(SAMPLE_RATE // 5) * 0.4)) for start_s in starts_s))


@cache
def spoken(text, voice="en-us"):
    """Return the samples of a text read by eSpeak."""
    output = subprocess.run([program("espeak-ng"), "-v", voice, "-s", "150", "--stdout", text], capture_output=True)
    with wave.open(io.BytesIO(output.stdout)) as file:
        samples = np.frombuffer(output.stdout[44:], "<i2") / 32768
        return np.trim_zeros(resample_poly(samples, SAMPLE_RATE, file.getframerate()).astype(np.float32))


def open_audio(path):
    return AudioReader(path, duration_s=600)


def beep_times_s(audio, soundtrack=None):
    loud_s = [
        start_s + np.flatnonzero(np.abs(samples) > 0.05) / SAMPLE_RATE
        for _, start_s, samples in audio.read_mono([soundtrack or audio.soundtracks[0]])
    ]
    times_s = np.sort(np.concatenate([[], *loud_s]))
    return times_s[np.diff(times_s, prepend=-1) > 0.1].tolist()
