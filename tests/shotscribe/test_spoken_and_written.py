"""From a composed video, through the real stages, to `shotscribe search`."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tests.ingest.films import CAT, COFFEE, ROCKET, take, write
from tests.ingest.sound.recordings import ffmpeg, place_sounds, spoken, wav

SIZE = (320, 240)


def card(text):
    image = Image.new("RGB", SIZE)
    ImageDraw.Draw(image).text((160, 120), text, "white", ImageFont.load_default(26), "mm")
    return np.array(image)


def test_a_spoken_phrase_and_a_title_card_are_found_at_their_shots(shotscribe, folder_site, tmp_path):
    frames = take(CAT, 30, SIZE) + [card("Harbour Festival")] * 20 + take(ROCKET, 30, SIZE) + take(COFFEE, 30, SIZE)
    phrases = (5.2, spoken("The weather will be cold in the morning.")), (8.1, spoken("Please open the window."))
    picture, sound = (
        write(tmp_path / "picture.mkv", frames, rate=10),
        wav(tmp_path / "a.wav", place_sounds(11, *phrases)),
    )
    video = ffmpeg(f"-i {picture} -i {sound} -c:v copy -c:a aac -output_ts_offset 600", tmp_path / "programme.ts")

    ran = shotscribe(folder_site, "annotate", video, "--stages", "speech,text,scenes", SHOTSCRIBE_SPEECH_MODEL="tiny")
    assert ran.status == 0, ran.err
    for query, span_s in {
        "harbour festival": (3, 5),
        '"cold in the morning"': (5, 8),
        "open the window": (8, 11),
    }.items():
        best = shotscribe(folder_site, "search", query, "--json").json["hits"][0]
        assert (best["start_s"], best["end_s"]) == span_s, query
