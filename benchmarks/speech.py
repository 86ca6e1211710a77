"""Word error rate, timing and CPU time of the speech stage, on COCO's captions read by two Piper voices.

pip install jiwer piper-tts
python benchmarks/speech.py ../shared/data base tiny
"""

import argparse
import json
import os
import random
import re
import tempfile
import time
from pathlib import Path

import av
import jiwer
import numpy as np
from huggingface_hub import hf_hub_download
from programmes import soundtrack
from scipy.signal import resample_poly

from archive.sidecar import Source
from ingest.sound.audio import RATE
from shotscribe.pipeline.base import StageContext
from shotscribe.pipeline.registry import create
from shotscribe.settings import Settings

VOICES = ("ljspeech", "john")
MUSIC = ("big_buck_bunny_opening.webm", "big_buck_bunny_trailer.webm", "tears_of_steel_battle.webm")
MUSIC_BELOW_SPEECH_DB = 10


def load_voice(name):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from piper import PiperVoice

    stem = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", stem + suffix) for suffix in ("", ".json")))


def reading(sentences):
    """The sound, with pauses of 0.2 to 3 s, and when each sentence begins and ends. Piper's noise is off."""
    from piper import SynthesisConfig

    voices, chance = [load_voice(name) for name in VOICES], random.Random(0)
    parts, spans_s = [], []
    for number, sentence in enumerate(sentences):
        voice = voices[number // 3 % len(voices)]
        chunks = voice.synthesize(sentence, SynthesisConfig(noise_scale=0, noise_w_scale=0))
        sound = resample_poly(np.concatenate([c.audio_float_array for c in chunks]), RATE, voice.config.sample_rate)
        first, last = np.flatnonzero(np.abs(sound) > 0.02)[[0, -1]]
        parts += [np.zeros(int(chance.choice((0.2, 0.5, 1, 3)) * RATE)), sound[first:last] / 2]
        end_s = sum(map(len, parts)) / RATE
        spans_s.append((end_s - (last - first) / RATE, end_s))
    return np.concatenate([*parts, np.zeros(RATE)]), np.array(spans_s)


def video_of(sound, path):
    with av.open(path, "w") as container:
        picture = container.add_stream("mpeg4", 2, width=64, height=48)
        track = container.add_stream("aac", RATE, layout="mono")
        for _ in range(2 * len(sound) // RATE):
            container.mux(picture.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))))
        frame = av.AudioFrame.from_ndarray(sound[None].astype(np.float32), "fltp", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux(picture.encode() + track.encode(frame) + track.encode())
    context = StageContext(
        Source(key="a", uri="a", version="1", bytes=1), path, path.parent, f"{path.stem}/", lambda _: None
    )
    context.stage = "shots"
    shots = create("shots", Settings())
    shots.load()
    shots.run(context)
    return context


def plain(text):
    return re.sub(r"[^a-z0-9]+", " ", text.lower().replace("'", "")).split()


def judge(transcript, sentences, spans_s):
    said = [(word, number) for number, sentence in enumerate(sentences) for word in plain(sentence)]
    heard = [(part, word) for line in transcript for word in line.words for part in plain(word.text)]
    result = jiwer.process_words(*(" ".join(text for text, _ in words) for words in (said, heard)))
    inside, lags_s = [], []
    for run in result.alignments[0]:
        for place in range(run.ref_start_idx, run.ref_end_idx) if run.type == "equal" else ():
            number, word = said[place][1], heard[place - run.ref_start_idx + run.hyp_start_idx][1]
            inside.append(spans_s[number, 0] <= (word.start_s + word.end_s) / 2 <= spans_s[number, 1])
            if not place or said[place - 1][1] != number:
                lags_s.append(abs(word.start_s - spans_s[number, 0]))
    errors = f"{result.substitutions} wrong, {result.deletions} missed, {result.insertions} added of {len(said)}"
    timing = f"{np.mean(inside):.1%} in their sentence's time, 95% of starts within {np.percentile(lags_s, 95):.2f} s"
    return f"WER {result.wer:.1%} ({errors}); {timing}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--split", default="test")
    parser.add_argument("--sentences", type=int, default=48)
    arguments = parser.parse_args()
    captions = json.loads((arguments.data / f"coco/{arguments.split}.json").read_bytes())["annotations"]
    sentences = [each["caption"].strip(" .\n") + "." for each in random.Random(0).sample(captions, arguments.sentences)]
    voice, spans_s = reading(sentences)
    music = np.resize(
        np.concatenate([soundtrack(arguments.data / "video/edited" / name) for name in MUSIC]), len(voice)
    )
    quiet_music = music * voice[voice != 0].std() / music.std() * 10 ** (-MUSIC_BELOW_SPEECH_DB / 20)
    sounds = {"clean": voice, "over music": voice + quiet_music, "music alone": music, "silence": 0 * voice}
    minutes = len(voice) / RATE / 60
    print(f"{minutes:.1f} minutes each")
    with tempfile.TemporaryDirectory() as folder:
        works = {name: video_of(sound, Path(folder, f"{name}.mp4")) for name, sound in sounds.items()}
        for model in arguments.models:
            stage = create("speech", Settings(speech_model=model))
            stage.load()
            stage._whisper  # noqa: B018 (loaded before the clock starts)
            for name, context in works.items():
                started = time.process_time()
                stage.run(context)
                cpu_s, transcript = time.process_time() - started, context.sidecar.transcript
                spoken = name in ("clean", "over music")
                outcome = judge(transcript, sentences, spans_s) if spoken else [line.text for line in transcript]
                print(f"{model}, {name}: {outcome}; {cpu_s / minutes:.1f} CPU s a minute", flush=True)


if __name__ == "__main__":
    main()
