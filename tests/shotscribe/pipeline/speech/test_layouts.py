"""Sound and subtitles as broadcasters lay them out, in generated files."""

import numpy as np
import pytest

from ingest.sound.audio import SAMPLE_RATE
from tests.ingest.sound.recordings import PICTURE, ffmpeg, place_sounds, spoken, srt, wav, write_video
from tests.shotscribe.pipeline.speech.running import run

LENGTH_S = 8
WEATHER, DOOR = "in the morning", "the door"
ENGLISH = "The weather will be", "cold in the morning,", "so bring a warm coat."
SPANISH = "El tiempo será", "frío por la mañana,", "así que traiga un abrigo."


@pytest.fixture(scope="module")
def sounds():
    def at(start_s, *speech):
        return place_sounds(LENGTH_S, (start_s, 0.7 * spoken(*speech)))

    rng, times_s = np.random.default_rng(0), np.arange(LENGTH_S * SAMPLE_RATE) / SAMPLE_RATE
    voice, door = at(0.5, "The weather will be cold in the morning."), "Please open the window and close the door."
    reply = at(4.5, door)
    # Linear timecode changes level at the start of each bit, and again in the middle of a 1, at 2,000 bits a second.
    changes = np.stack([np.ones(2000 * LENGTH_S), rng.integers(2, size=2000 * LENGTH_S)], 1).ravel()
    return {
        "voice": voice,
        "inverted": -voice,
        "delayed": np.roll(voice, 700),
        "reply": reply,
        "interruption": at(0.8, door),
        "both": voice + reply,
        "voice+crosstalk": voice + reply / 10,
        "reply+crosstalk": reply + voice / 10,
        "german": at(0.5, "Guten Morgen, meine Damen und Herren, heute ist das Wetter sehr schön.", "de"),
        "timecode": (changes.cumsum() % 2 - 0.5).repeat(4),
        "tone": 0.5 * np.sin(2 * np.pi * 1000 * times_s),
        "effects": rng.normal(0, 0.2, len(times_s)),
        "-": 0 * times_s,
    }


@pytest.mark.parametrize(
    ("name", "layout", "phrases"),
    [
        ("stereo.mkv", "voice voice", [WEATHER]),
        ("spaced_microphones.mkv", "voice delayed", [WEATHER]),
        ("out_of_phase.mkv", "voice inverted - -", [WEATHER]),
        ("timecode.mov", "timecode voice", [WEATHER]),
        ("tone.mov", "voice tone", [WEATHER]),
        ("surround.mov", "effects effects voice - effects effects", [WEATHER]),
        ("two_languages.mxf", "voice voice german german", [WEATHER]),
        ("two_languages_labelled_surround.mov", "voice voice german german - -", [WEATHER]),
        ("dual_mono.mkv", "voice german", [WEATHER]),
        ("mono_tracks.mxf", "voice | voice | german | german | - | timecode", [WEATHER]),
        ("duplicate_tracks.mkv", "voice voice | voice voice", [WEATHER]),
        ("speaker_per_track.mkv", "voice voice | reply reply", [WEATHER, DOOR]),
        ("overlapping_channels.mkv", "voice interruption", [WEATHER, DOOR]),
        ("overlapping_tracks.mkv", "voice voice | interruption interruption", [WEATHER, DOOR]),
        ("crosstalk.mkv", "voice+crosstalk reply+crosstalk", [WEATHER, DOOR]),
        ("speakers_and_their_mix.mkv", "voice reply | both both", [WEATHER, DOOR]),
    ],
    ids=lambda value: value if "." in value else "",
)
def test_the_programmes_speech_is_transcribed_once(stage, sounds, tmp_path, name, layout, phrases):
    tracks = [[sounds[channel] for channel in track.split()] for track in layout.split("|")]
    video = write_video(tmp_path / name, *tracks, options="-c:a pcm_s16le -ar 48000")
    transcript = run(stage, video, tmp_path).transcript
    assert len(transcript) == len(phrases), transcript
    assert all(phrase in line.text for phrase, line in zip(phrases, transcript, strict=True)), transcript


@pytest.mark.parametrize("mark", ["-disposition:a:1 visual_impaired", "-metadata:s:a:1 language=fra"])
def test_a_track_marked_as_description_or_another_language_is_left_out(stage, sounds, tmp_path, mark):
    options = f"-c:a flac -metadata:s:a language=eng {mark}"
    video = write_video(tmp_path / "a.mkv", sounds["voice"], sounds["reply"], options=options)
    (line,) = run(stage, video, tmp_path).transcript
    assert WEATHER in line.text


def test_a_set_language_chooses_among_dubs(load_stage, sounds, tmp_path):
    video = write_video(tmp_path / "a.mkv", [sounds["voice"]] * 2 + [sounds["german"]] * 2)
    text = " ".join(line.text for line in run(load_stage(speech_language="de"), video, tmp_path).transcript)
    assert "herren" in text.lower()
    assert WEATHER not in text


def test_a_track_that_first_appears_in_mid_file(stage, sounds, tmp_path):
    voice = wav(tmp_path / "a.wav", sounds["voice"])
    video = ffmpeg(
        f"{PICTURE.format(28)} -itsoffset 20 -i {voice} -c:v mpeg2video -c:a mp2 -ar 48000", tmp_path / "a.vob"
    )
    (line,) = run(stage, video, tmp_path).transcript
    assert WEATHER in line.text
    assert line.start_s == pytest.approx(20.5, abs=0.3)


@pytest.mark.parametrize(
    ("sound", "sound_tag", "tracks", "expected"),
    [
        ("voice", "und", [(SPANISH, "spa")], None),
        ("voice", "und", [(SPANISH, "und")], None),
        ("voice", "eng", [(SPANISH, "eng")], None),
        ("voice", "spa", [(SPANISH, "spa")], None),
        ("both", "eng", [(["The town hall"], "eng"), (SPANISH, "spa")], None),
        ("voice", "und", [(ENGLISH, "und")], ENGLISH),
        ("voice", "und", [(SPANISH, "spa"), (ENGLISH, "eng")], ENGLISH),
        ("voice", "und", [(SPANISH, "und"), (ENGLISH, "und")], ENGLISH),
        ("-", "und", [(SPANISH, "spa")], SPANISH),
        ("-", "und", [(["Paris"], "eng"), (ENGLISH + ENGLISH, "eng")], ENGLISH + ENGLISH),
    ],
    ids=[
        "translation",
        "untagged translation",
        "subtitles tagged wrongly",
        "sound tagged wrongly",
        "unmarked forced track",
        "untagged",
        "second of two",
        "second of two untagged",
        "nobody speaks",
        "a short default track",
    ],
)
def test_subtitles_stand_for_speech_only_in_its_language(stage, sounds, tmp_path, sound, sound_tag, tracks, expected):
    inputs, options = f"-i {write_video(tmp_path / 'plain.mkv', sounds[sound])}", f"-metadata:s:a language={sound_tag}"
    for number, (texts, tag) in enumerate(tracks):
        (file := tmp_path / f"{number}.srt").write_text(srt(*texts), encoding="utf-8")
        inputs, options = f"{inputs} -i {file}", f"{options} -map {number + 1} -metadata:s:s:{number} language={tag}"
    transcript = run(stage, ffmpeg(f"{inputs} -map 0 {options} -c copy", tmp_path / "a.mkv"), tmp_path).transcript
    assert {line.origin for line in transcript} == {"subtitles" if expected else "speech"}
    assert tuple(line.text for line in transcript) == expected if expected else WEATHER in transcript[0].text
