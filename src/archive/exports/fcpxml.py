"""Writes a deck as Final Cut Pro 7 XML (xmeml), which Premiere Pro and DaVinci Resolve import.

Both count a clip's in and out points in the sequence's frames, whatever rate the clip states. So a clip states the
sequence's rate, and only its file has the video's own rate and timecode.
"""

import math
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from archive.documents import sanitize_line, sanitize_text
from archive.exports.base import file_name
from archive.exports.hand_off import TEXT_SLIDE_S, HandOff, clip_name, sequence_clock
from archive.footage import Footage
from archive.timecode import FrameClock

FALLBACK_SIZE = 1920, 1080
CHANNELS = 1, 2  # sidecars don't count channels, so sound is a stereo pair


def deck_as_fcpxml(hand_off: HandOff) -> bytes:
    """Return a deck as a sequence. A text slide is a marked gap, and a slide without a video is offline."""
    builder = _SequenceBuilder(hand_off)
    for number, footage in enumerate(hand_off.footage, start=1):
        builder.add(footage, number)
    return builder.to_bytes()


class _SequenceBuilder:
    def __init__(self, hand_off: HandOff) -> None:
        self._hand_off, self._clock = hand_off, sequence_clock(hand_off.footage)
        self._root = Element("xmeml", version="4")
        self._sequence = _add(self._root, "sequence", {"id": "sequence-1"}, name=hand_off.title, duration=0)
        self._position = 0
        self._file_ids: dict[str, str] = {}
        _add_rate(self._sequence, self._clock)
        _add_timecode(self._sequence, self._clock)
        media = _add(self._sequence, "media")
        picture, sound = _add(media, "video"), _add(media, "audio")
        videos = (each.video.sidecar.video for each in hand_off.footage if each.video)
        size = next(((video.width, video.height) for video in videos), FALLBACK_SIZE)
        _add_picture_format(_add(picture, "format"), self._clock, *size)
        self._tracks = [_add(picture, "track")]
        if any(each.video and each.video.sidecar.video.audio_tracks for each in hand_off.footage):
            pair = {"totalExplodedTrackCount": "2", "premiereTrackType": "Stereo"}
            self._tracks += [_add(sound, "track", pair | {"currentExplodedTrackIndex": str(n - 1)}) for n in CHANNELS]

    def add(self, footage: Footage, number: int) -> None:
        slide = footage.slide
        name, comment = sanitize_line(slide.heading), sanitize_text(f"{footage.warning}\n{slide.text}")
        if name or comment:
            _add(self._sequence, "marker", name=name, comment=comment, **{"in": self._position, "out": -1})
        self._position += self._add_clip(footage, number) if slide.key else self._clock.frame_at(TEXT_SLIDE_S)

    def to_bytes(self) -> bytes:
        next(self._sequence.iter("duration")).text = str(self._position)
        indent(self._root)
        return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE xmeml>\n{tostring(self._root, "unicode")}\n'.encode()

    def _add_clip(self, footage: Footage, number: int) -> int:
        """Add a slide's picture, and its sound linked to it. Return its length in the sequence's frames."""
        start, end, whole = self._points(footage)
        points = {"start": self._position, "end": self._position + end - start, "in": start, "out": end}
        tracks = self._tracks if footage.video and footage.video.sidecar.video.audio_tracks else self._tracks[:1]
        ids = [f"clipitem-{number}-{channel}" for channel in range(len(tracks))]
        for channel, track in enumerate(tracks):
            attributes = {"id": ids[channel]} | ({"premiereChannelType": "stereo"} if channel else {})
            item = _add(track, "clipitem", attributes, name=clip_name(footage), enabled="TRUE", duration=whole)
            _add_rate(item, self._clock)
            _fill(item, **points)
            self._add_file(item, footage)
            if channel:
                _add(item, "sourcetrack", mediatype="audio", trackindex=channel)
            for other, linked in enumerate(ids if len(ids) > 1 else []):
                place = len(tracks[other]) + (other > channel)  # later tracks get this clip next
                kind = "audio" if other else "video"
                _add(item, "link", linkclipref=linked, mediatype=kind, trackindex=other or 1, clipindex=place)
        return end - start

    def _points(self, footage: Footage) -> tuple[int, int, int]:
        """Return a slide's in and out points and its video's length, in the sequence's frames from the video's start.

        A point between two of those frames is rounded up, as rounding down would show the end of the shot before.
        """
        if footage.video is None:
            first, last = footage.frames(self._clock)
            return first, last, last
        own = FrameClock.smpte(footage.video.sidecar.video)
        frames = *footage.frames(own, self._hand_off.handles_s), own.frame_at(footage.video.sidecar.shots[-1].end_s)
        start, end, whole = ((frame - own.first_frame) * self._clock.rate / own.rate for frame in frames)
        last = max(min(math.ceil(end), math.floor(whole)), 1)
        return min(math.ceil(start), last - 1), last, max(math.floor(whole), last)

    def _add_file(self, item: Element, footage: Footage) -> None:
        """Describe a clip's file, or refer to its description if an earlier clip has it."""
        if footage.video is None:
            _add_rate(file := _add(item, "file", name=file_name(footage.slide.key or "")), self._clock)
            _add(_add(file, "media"), "video")
            return
        key = footage.video.key
        is_new = key not in self._file_ids
        file = _add(item, "file", {"id": self._file_ids.setdefault(key, f"file-{len(self._file_ids) + 1}")})
        if not is_new:
            return
        sidecar, clock = footage.video.sidecar, FrameClock.smpte(footage.video.sidecar.video)
        url = self._hand_off.links.media_url(sidecar.source)
        _fill(file, name=file_name(key), pathurl=url.replace("file:///", "file://localhost/", 1))
        _add_rate(file, clock)
        _fill(file, duration=clock.frame_at(sidecar.shots[-1].end_s) - clock.first_frame)
        _add_timecode(file, clock)
        media = _add(file, "media")
        _add_picture_format(_add(media, "video"), clock, sidecar.video.width, sidecar.video.height)
        if sidecar.video.audio_tracks:
            _add(media, "audio", channelcount=len(CHANNELS))


def _add(parent: Element, tag: str, attributes: dict[str, str] | None = None, /, **fields: object) -> Element:
    _fill(element := SubElement(parent, tag, attributes or {}), **fields)
    return element


def _fill(element: Element, /, **fields: object) -> None:
    for tag, value in fields.items():
        SubElement(element, tag).text = str(value)


def _add_rate(parent: Element, clock: FrameClock) -> None:
    _add(parent, "rate", timebase=clock.base, ntsc="FALSE" if clock.rate == clock.base else "TRUE")


def _add_timecode(parent: Element, clock: FrameClock) -> None:
    _add_rate(timecode := _add(parent, "timecode"), clock)
    kind = "DF" if clock.drop_frame else "NDF"
    _fill(timecode, string=clock.timecode(clock.first_frame), frame=clock.first_frame, displayformat=kind)


def _add_picture_format(parent: Element, clock: FrameClock, width: int, height: int) -> None:
    _add_rate(picture := _add(parent, "samplecharacteristics"), clock)
    _fill(picture, width=width, height=height, pixelaspectratio="square")
