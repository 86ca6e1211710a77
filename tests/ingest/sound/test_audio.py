import numpy as np
import pytest

from ingest.sound.audio import SAMPLE_RATE, AudioReader
from ingest.sound.levels import MIN_LEVEL_DB, shot_levels
from tests.ingest.sound.recordings import beep_times_s, beeps, ffmpeg, open_audio, write_video
from tests.needs import shared

SILENCE, BEEPS = beeps(4), beeps(4, 0.5, 2.9)


def near(*times_s):
    return pytest.approx(list(times_s), abs=0.05)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", "-c:a aac"),
        ("a.mkv", "-c:a libopus"),
        ("a.avi", "-c:a pcm_u8 -bf 0"),
        ("a.mpg", "-c:a mp2 -ar 44100"),
        ("a.mxf", "-c:a pcm_s24le -ar 48000"),
        ("a.ts", "-c:a ac3 -ar 48000 -output_ts_offset 3600"),
        ("wraps.ts", "-c:a mp2 -output_ts_offset 95440.5"),
    ],
)
def test_sound_is_on_the_pictures_clock(tmp_path, name, options):
    assert beep_times_s(open_audio(write_video(tmp_path / name, BEEPS, options=options))) == near(0.5, 2.9)


@pytest.mark.parametrize("suffix", ["mkv", "ts", "mov"])
def test_sound_that_starts_after_the_picture(tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", BEEPS, options="-c:a aac", before_sound="-itsoffset 0.7")
    assert beep_times_s(open_audio(path)) == near(1.2, 3.6)


def test_sound_before_the_first_frame_is_left_out(tmp_path):
    path = write_video(tmp_path / "a.mkv", BEEPS, options="-vf trim=start=1 -fps_mode passthrough -c:a flac")
    assert beep_times_s(open_audio(path)) == near(1.9)


def test_an_edit_list_is_followed(tmp_path):
    whole = write_video(tmp_path / "whole.mp4", BEEPS, options="-c:a aac -g 100")
    assert beep_times_s(open_audio(ffmpeg(f"-ss 1.2 -i {whole} -c copy", tmp_path / "a.mp4"))) == near(1.7)


def test_a_gap_in_the_sound_stays_a_gap(tmp_path):
    path = write_video(tmp_path / "a.mkv", BEEPS, options="-af aselect=not(between(t\\,1\\,2.5)) -c:a flac")
    assert beep_times_s(open_audio(path)) == near(0.5, 2.9)


@pytest.mark.parametrize(("suffix", "second_offset_s"), [("ts", 0), ("ts", 5000), ("mpg", 0), ("mkv", 0)])
def test_joined_recordings_run_on_as_the_picture_does(tmp_path, suffix, second_offset_s):
    first = write_video(tmp_path / f"1.{suffix}", BEEPS, options="-c:a mp2 -ar 48000")
    options = f"-c:a mp2 -ar 48000 -output_ts_offset {second_offset_s}"
    second = write_video(tmp_path / f"2.{suffix}", [beeps(4, 0.1, 3.7)] * 2, options=options)
    (joined := tmp_path / f"joined.{suffix}").write_bytes(first.read_bytes() + second.read_bytes())
    assert beep_times_s(open_audio(joined)) == near(0.5, 2.9, 4.1, 7.7)


def test_mono_tracks_are_heard_in_pairs(tmp_path):
    tracks = beeps(4, 1), beeps(4, 2), SILENCE, beeps(4, 3)
    audio = open_audio(write_video(tmp_path / "a.mxf", *tracks, options="-c:a pcm_s16le -ar 48000"))
    assert [beep_times_s(audio, soundtrack) for soundtrack in audio.soundtracks] == [near(1, 2), near(3)]


def test_languages_are_never_mixed_and_a_commentary_comes_last(tmp_path):
    options = "-c:a flac -disposition:a:0 comment -metadata:s:a:1 language=eng -metadata:s:a:2 language=fra"
    assert open_audio(write_video(tmp_path / "a.mkv", BEEPS, BEEPS, BEEPS, options=options)).soundtracks == [
        (2,),
        (3,),
        (1,),
    ]


@pytest.mark.parametrize(
    "channels",
    [[BEEPS, -BEEPS], [SILENCE, BEEPS], [SILENCE, SILENCE, BEEPS, *[SILENCE] * 3], [*[SILENCE] * 11, BEEPS]],
    ids=["one side inverted", "right only", "centre of 5.1", "last of twelve"],
)
def test_every_channel_is_heard(tmp_path, channels):
    assert beep_times_s(open_audio(write_video(tmp_path / "a.mkv", channels))) == near(0.5, 2.9)


def test_damaged_sound_is_passed_over_with_a_warning(tmp_path):
    damage = "-c:a aac -bsf:a noise=amount=between(n\\,20\\,30)*2"
    audio = open_audio(write_video(tmp_path / "a.mkv", BEEPS, options=damage))
    assert beep_times_s(audio)[-1] == pytest.approx(2.9, abs=0.08)
    assert "could not be decoded, first near 1." in audio.warnings(audio.soundtracks[0])[0]


def test_a_truncated_file_gives_what_it_has():
    audio = open_audio(shared("data/video/awkward/truncated.mp4"))
    assert [second.start_s for second in audio.read_mono(audio.soundtracks)][:3] == [0, 1, 2]


def test_shots_are_summarised_from_the_first_track_with_sound(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 4 * SAMPLE_RATE) * (np.arange(4 * SAMPLE_RATE) >= 2 * SAMPLE_RATE)
    audio = AudioReader(write_video(tmp_path / "a.mkv", [SILENCE] * 2, [noise] * 2), 4)
    (quiet, loud, brief), soundtrack = shot_levels(audio, [(0, 2), (2, 3.96), (3.96, 4)], lambda _: None)
    assert soundtrack == (2,)
    assert (quiet == MIN_LEVEL_DB).all()
    assert min(loud.min(), brief.min()) > -70
