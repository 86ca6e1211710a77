"""Word error rate and CPU time of speech recognition on read sentences, each of which is a video of its own.

python benchmarks/speech.py ../shared/data/speech small base       # the speech stage
python benchmarks/speech.py ../shared/data/speech small --transformers

The folder holds audio files and transcripts.json, which gives each file's language and text. The language is detected,
words are timed, and loading the model isn't counted.
"""

import argparse
import json
import tempfile
import time
import unicodedata
from pathlib import Path

import av
import jiwer
import numpy as np

from archive.sidecar import Source
from captioner.hub import model_folder
from ingest.sound.audio import SAMPLE_RATE
from shotscribe.pipeline.base import StageContext
from shotscribe.pipeline.registry import create
from shotscribe.pipeline.speech.conversion import MODEL_FILES
from shotscribe.settings import Settings


def normalize_text(text):
    """Apply NFKC and lower case, and turn punctuation and symbols into spaces. Numbers and accents stay as written."""
    text = unicodedata.normalize("NFKC", text).lower()
    return " ".join("".join(" " if unicodedata.category(each)[0] in "PS" else each for each in text).split())


def read_audio(path):
    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
    with av.open(path) as container:
        frames = [*container.decode(audio=0), None]
        return np.concatenate([part.to_ndarray()[0] for frame in frames for part in resampler.resample(frame)])


def video_context(samples, path):
    """Write a black video with this audio, and return its context after the shots stage."""
    with av.open(path, "w") as container:
        picture = container.add_stream("mpeg4", 2, width=64, height=48)
        track = container.add_stream("pcm_s16le", SAMPLE_RATE, layout="mono")
        for _ in range(2 * len(samples) // SAMPLE_RATE + 1):
            container.mux(picture.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))))
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        container.mux(picture.encode() + track.encode(frame) + track.encode())
    source = Source(key="a", uri="a", version="1", bytes=1)
    context = StageContext(source, path, path.parent, f"{path.stem}/", lambda _: None)
    context.stage = "shots"
    shots = create("shots", Settings(detector="threshold"))
    shots.load()
    shots.run(context)
    return context


def stage_recognizer(size, recordings, folder):
    """Return a function from a recording's name to the speech stage's text."""
    contexts = {name: video_context(samples, folder / f"{name}.mkv") for name, samples in recordings.items()}
    stage = create("speech", Settings(speech_model=size, device="cpu"))
    stage.load()
    stage._whisper  # noqa: B018 (loaded before the clock starts)

    def recognize(name):
        stage.run(contexts[name])
        return " ".join(line.text for line in contexts[name].sidecar.transcript)

    return recognize


def transformers_recognizer(size, recordings, _):
    """Return a function from a recording's name to the text of transformers' greedy decoding in float32."""
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    folder = model_folder(f"openai/whisper-{size}", [*MODEL_FILES, "preprocessor_config.json"])
    processor, model = WhisperProcessor.from_pretrained(folder), WhisperForConditionalGeneration.from_pretrained(folder)

    def recognize(name):
        inputs = processor(recordings[name], sampling_rate=SAMPLE_RATE, return_tensors="pt", return_attention_mask=True)
        output = model.generate(**inputs, task="transcribe", return_token_timestamps=True)
        return processor.batch_decode(output["sequences"], skip_special_tokens=True)[0]

    return recognize


def word_error_rate(references, texts, language=None):
    names = [name for name, reference in references.items() if language in (None, reference["language"])]
    return jiwer.wer([normalize_text(references[n]["text"]) for n in names], [normalize_text(texts[n]) for n in names])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sizes", nargs="+")
    parser.add_argument("--transformers", action="store_true", help="run transformers' Whisper in place of the stage")
    arguments = parser.parse_args()
    references = json.loads((arguments.data / "transcripts.json").read_bytes())
    recordings = {name: read_audio(arguments.data / name) for name in references}
    minutes = sum(map(len, recordings.values())) / SAMPLE_RATE / 60
    languages = sorted({reference["language"] for reference in references.values()})
    make_recognizer = transformers_recognizer if arguments.transformers else stage_recognizer
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as folder:
            recognize = make_recognizer(size, recordings, Path(folder))
            started_s = time.process_time()
            texts = {name: recognize(name) for name in references}
            cpu_s = time.process_time() - started_s
        rates = ", ".join(f"{language} {word_error_rate(references, texts, language):.3f}" for language in languages)
        cost = f"{cpu_s:.0f} CPU s, or {cpu_s / minutes:.0f} a minute"
        print(f"{size}: word error rate {word_error_rate(references, texts):.3f} ({rates}); {cost}", flush=True)


if __name__ == "__main__":
    main()
