"""Read EBU STL (Tech 3264): a header of 1,024 bytes, and then blocks of timed text.

ttconv reads the header and the text. Its loop over the blocks isn't used, because that takes translators' comments for
subtitles, and drops or moves a subtitle that overlaps the one before.
"""

import re
import struct

from ttconv import model
from ttconv.stl import tf
from ttconv.stl.datafile import DataFile

from ingest.errors import UnreadableSubtitles
from ingest.sound.cues import Cue
from ingest.sound.subtitle_files.timing import DAY_S, ParsedFile

HEADER_BYTES = 1024
BLOCK = struct.Struct("3xBx4s4s2x?112s")  # extension number, timecodes in and out, comment flag, text
LAST_EXTENSION = 0xFF
USER_DATA = range(0xF0, LAST_EXTENSION)
UNUSED_SPACE = b"\x8f"


def is_stl(data: bytes) -> bool:
    return re.match(rb"...STL\d\d\.\d\d", data, re.DOTALL) is not None


def read_stl(data: bytes) -> ParsedFile:
    """Return the cues, with their timecodes read like a clock. Raises `UnreadableSubtitles`."""
    if len(data) < HEADER_BYTES:
        raise UnreadableSubtitles("it is cut short within its header")
    header, rate = DataFile(data[:HEADER_BYTES]), max(int(data[6:8]), 1)
    spare = (len(data) - HEADER_BYTES) % BLOCK.size
    cues, text, backward = [], b"", 0
    for extension, time_in, time_out, is_comment, field in BLOCK.iter_unpack(data[HEADER_BYTES : len(data) - spare]):
        if is_comment or extension in USER_DATA:
            continue
        text += field.replace(UNUSED_SPACE, b"")
        if extension == LAST_EXTENSION:
            rows, text, start_s = _rows(text, header), b"", _seconds(time_in, rate)
            length_s = (_seconds(time_out, rate) - start_s) % DAY_S
            if rows and 0 < length_s < DAY_S / 2:
                cues.append(Cue(start_s, start_s + length_s, rows))
            elif rows and length_s:
                backward += 1
    warnings = [f"{backward:,} of its subtitles end before they begin, and are left out"] if backward else []
    warnings += ["it is cut short within a subtitle"] if spare else []
    start = header.gsi.TCP
    start_s = _seconds(bytes(int(start[at : at + 2]) for at in (0, 2, 4, 6)), rate) if start.isdigit() else 0
    return ParsedFile(cues, warnings, header.get_language() or None, rate, start_s)


def _rows(text: bytes, header: DataFile) -> list[str]:
    # Teletext's colour codes show as spaces, and open subtitles' style codes don't. ttconv would lose a run of them.
    text = re.sub(rb"[\x00-\x20]+", b" ", re.sub(rb"[\x80-\x85]", b"", text))
    paragraph = model.P(header.get_document())
    tf.to_model(paragraph, header.is_teletext(), header.get_cct(), text)
    return [node.get_text() for node in paragraph.dfs_iterator() if isinstance(node, model.Text)]


def _seconds(timecode: bytes, rate: int) -> float:
    hours, minutes, seconds, frames = timecode
    return hours * 3600 + minutes * 60 + seconds + frames / rate
