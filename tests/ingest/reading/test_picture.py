import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest
from av.video.reformatter import Interpolation, VideoReformatter
from PIL import Image

from ingest.reading.colour import Scalers, to_rgb
from ingest.reading.picture import Orientation, Picture
from ingest.reading.reader import open_video
from tests import needs
from tests.ingest.films import ASTRONAUT, CAT, ROCKET, difference, read, shown, take, view, write

MATRICES = {1: (0.2126, 0.0722), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}  # by FFmpeg's number: Kr and Kb
BT709_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


def encode_yuv(path, rgb, matrix, full=False, bits=8, **tags):
    """Converts by the standards' own formulas, so FFmpeg's scaler is not its own judge. `rgb` is in 0–1."""
    kr, kb = MATRICES[matrix]
    y = rgb @ [kr, 1 - kr - kb, kb]
    u, v = (rgb[..., 2] - y) / (2 - 2 * kb), (rgb[..., 0] - y) / (2 - 2 * kr)
    planes = [y * 255, u * 255 + 128, v * 255 + 128] if full else [y * 219 + 16, u * 224 + 128, v * 224 + 128]
    pix_fmt = "yuv444p" if bits == 8 else f"yuv444p{bits}le"
    frame = av.VideoFrame(rgb.shape[1], rgb.shape[0], pix_fmt)
    for plane, values in zip(frame.planes, planes, strict=True):
        samples = np.frombuffer(plane, np.uint8 if bits == 8 else np.uint16).reshape(frame.height, -1)
        samples[:, : frame.width] = (values * 2 ** (bits - 8)).round().clip(0, 2**bits - 1)
    tags = {"colorspace": matrix, "color_range": 2 if full else 1} | tags

    def label(container, stream):
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
            setattr(frame, name, value)

    return write(path, [frame], codec="ffv1", pix_fmt=pix_fmt, prepare=label)


def turned(path, degrees, mirrored):
    return write(path, take(ASTRONAUT, 2), prepare=lambda _, stream: stream.set_display_rotation(degrees, mirrored))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_every_orientation_matches_ffmpeg(tmp_path, degrees, mirrored):
    path = turned(tmp_path / "a.mp4", degrees, mirrored)
    subprocess.run(
        [needs.program("ffmpeg"), "-v", "error", "-i", path, "-frames:v", "1", tmp_path / "a.png"], check=True
    )
    expected, facts = Image.open(tmp_path / "a.png"), read(path)[1]
    assert ((facts.width, facts.height), facts.mirrored) == (expected.size, mirrored)
    assert difference(shown(path), expected) < 4


def test_pixel_shape_applies_before_the_turn(tmp_path):
    def prepare(container, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(90)

    assert shown(write(tmp_path / "a.mp4", take(CAT, 2), prepare=prepare)).shape == (320, 120, 3)


def test_pixel_shape_changes_midway(tmp_path):
    def part(name, aspect):
        def prepare(container, stream):
            stream.codec_context.sample_aspect_ratio = aspect

        return write(tmp_path / name, take(CAT, 40), codec="mpeg2video", prepare=prepare).read_bytes()

    (tmp_path / "joined.ts").write_bytes(part("a.ts", Fraction(1)) + part("b.ts", Fraction(4, 3)))
    with open_video(tmp_path / "joined.ts") as reader:
        sizes = [frame.picture.size for frame in reader]
        assert (sizes[10], sizes[70], reader.facts.width) == ((160, 120), (213, 120), 160)


@pytest.mark.parametrize("bits", [8, 10, 16])
@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("matrix", MATRICES)
def test_range_matrix_and_depth(tmp_path, matrix, full, bits):
    picture = view(ASTRONAUT)
    assert difference(shown(encode_yuv(tmp_path / "a.mkv", picture / 255, matrix, full, bits)), picture) < 1


@pytest.mark.parametrize(("size", "matrix"), [((720, 576), 6), ((1280, 720), 1)])
def test_an_untagged_matrix_follows_the_size(tmp_path, size, matrix):
    picture = view(ASTRONAUT, size=size)
    assert difference(shown(encode_yuv(tmp_path / "a.mkv", picture / 255, matrix, colorspace=2)), picture) < 1


@pytest.mark.parametrize("transfer", ["pq", "hlg", None])
def test_hdr_and_wide_gamut_become_sdr(tmp_path, transfer):
    picture = view(ASTRONAUT)
    light = (picture / 255) ** 2.4 @ BT709_TO_BT2020.T
    if transfer == "pq":
        power = (light * 203 / 10_000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    elif transfer == "hlg":
        display = light * 203 / 1000
        scene = display * (display @ [0.2627, 0.678, 0.0593] + 1e-9)[..., None] ** (-0.2 / 1.2)
        logarithmic = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
        signal = np.where(scene <= 1 / 12, (3 * scene) ** 0.5, logarithmic)
    else:
        signal = light ** (1 / 2.4)
    trc = {"pq": 16, "hlg": 18, None: 14}[transfer]
    path = encode_yuv(tmp_path / "a.mkv", signal, 9, bits=10, color_primaries=9, color_trc=trc)
    assert read(path)[1].hdr == transfer
    assert difference(shown(path), picture) < 2.5


@pytest.mark.parametrize("limited", [False, True])
def test_grey(tmp_path, limited):
    grey = view(ASTRONAUT)[..., 1].copy()
    frame = av.VideoFrame.from_ndarray((grey / 255 * 219 + 16.5).astype(np.uint8) if limited else grey, "gray")

    def label(container, stream):
        stream.codec_context.color_range = frame.color_range = 1 if limited else 2

    path = write(tmp_path / "a.mkv", [frame], codec="ffv1", pix_fmt="gray", prepare=label)
    assert difference(shown(path), grey[..., None]) < 1


@pytest.mark.parametrize(
    ("codec", "pix_fmt"),
    [("ffv1", "gbrp12le"), ("ffv1", "yuva420p"), ("ffv1", "yuv411p"), ("mjpeg", "yuvj422p"), ("ffv1", "bgr0")],
)
def test_other_pixel_formats(tmp_path, codec, pix_fmt):
    frames = take(CAT, 2)
    assert difference(shown(write(tmp_path / "a.mkv", frames, codec=codec, pix_fmt=pix_fmt)), frames[0]) < 4


@pytest.mark.parametrize("options", [{"flags": "+ildct+ilme"}, {}], ids=["flagged", "unflagged"])
def test_fields_are_not_left_combed(tmp_path, options):
    fields = view(ASTRONAUT, x=0.3), view(ASTRONAUT, x=0.7)
    woven = fields[0].copy()
    woven[1::2] = fields[1][1::2]
    picture = shown(write(tmp_path / "a.mp4", [woven] * 2, options=options))
    assert min(difference(picture, field) for field in fields) < difference(woven, fields[0]) / 2.5


@pytest.mark.parametrize("layout", ["yuv420p", "yuv411p", "yuv422p10le", "nv12", "uyvy422", "bgr24", "gray"])
def test_a_keyframe_comes_from_one_field_alone_and_is_near_the_whole_picture(layout):
    def render(pixels, interlaced):
        frame = av.VideoFrame.from_ndarray(pixels, "gray").reformat(format=layout)
        return Picture(frame, Fraction(1), Orientation(), interlaced).image(1280)

    whole = view(CAT)[..., 1].copy()
    woven = whole.copy()
    woven[1::2] = view(ROCKET)[1::2, :, 1]
    assert difference(render(woven, True), render(whole, True)) == 0
    assert difference(render(woven, True), render(whole, False)) < 2


@pytest.mark.parametrize("size", [(2, 64), (64, 2), (16, 16)])
def test_the_smallest_interlaced_frames_are_rendered(size):
    frame = av.VideoFrame.from_ndarray(view(CAT, size=size), "rgb24").reformat(format="yuv410p")
    assert Picture(frame, Fraction(1), Orientation(), interlaced=True).image(1280).size == size


@pytest.mark.parametrize("layout", ["yuv420p", "nv12", "p010le", "yuv422p10le", "yuyv422", "bgr24", "gray", "upended"])
def test_an_hd_frame_shrinks_from_fewer_rows_to_nearly_the_same(layout):
    frame = av.VideoFrame.from_ndarray(view(CAT, size=(1282, 722)), "rgb24")
    if layout == "upended":  # its rows run backwards in memory, as in an uncompressed AVI
        graph = av.filter.Graph()
        source = graph.add("buffer", video_size="1282x722", pix_fmt="rgb24", time_base="1/25")
        graph.link_nodes(source, graph.add("vflip"), graph.add("buffersink")).configure()
        graph.push(frame)
        frame = graph.pull()
        assert frame.planes[0].line_size < 0
    else:
        frame = frame.reformat(format=layout)
    thumbnail = Picture(frame, Fraction(1), Orientation()).thumbnail((192, 128), Scalers())
    assert difference(thumbnail, to_rgb(frame, (192, 128), VideoReformatter(), Interpolation.AREA)) < 2


@pytest.mark.parametrize("size", [(720, 576), (722, 486), (1280, 720)])
@pytest.mark.parametrize("layout", ["yuv420p", "yuv411p", "yuv422p10le", "yuv422p10be", "yuv444p16le"])
@pytest.mark.parametrize("levels", ["MPEG", "JPEG"])
def test_halving_a_frame_first_keeps_its_thumbnail_and_colours(size, layout, levels, monkeypatch):
    frame = av.VideoFrame.from_ndarray(view(CAT, size=size), "rgb24").reformat(format=layout, dst_color_range=levels)
    frame.colorspace = 2  # untagged, so that its size decides
    picture = Picture(frame, Fraction(1), Orientation())
    thumbnail = picture.thumbnail((192, 128), Scalers())
    monkeypatch.setattr("ingest.reading.colour.halve", lambda frame: frame)
    whole = picture.thumbnail((192, 128), Scalers())
    assert difference(thumbnail, whole) < 1.5
    assert thumbnail.mean((0, 1)) == pytest.approx(whole.mean((0, 1)), abs=0.75)
