"""Run FFmpeg's filters on decoded frames: cropping and deinterlacing."""

from typing import cast

from av.filter import Graph
from av.video.frame import VideoFrame

from ingest.reading.headers.track import Rectangle


class Cropper:
    """Crops frames to the wrapper's display area. A frame of another size than the first is left whole."""

    def __init__(self, area: Rectangle | None) -> None:
        self._area = area
        self._size: tuple[int, int] | None = None
        self._graphs: dict[tuple[str, int, int], Graph] = {}

    def crop(self, frame: VideoFrame) -> VideoFrame:
        size = frame.width, frame.height
        self._size = self._size or size
        if not self._area or size != self._size or not self._area.crops(*size):
            return frame
        layout = frame.format.name, frame.colorspace, frame.color_range
        if layout not in self._graphs:
            # `crop` only moves pointers, so without a copy a plane's last row would end outside its buffer.
            arguments = "x={}:y={}:w={}:h={}:exact=1".format(*self._area)
            self._graphs[layout] = _make_graph(frame, ("crop", arguments), ("copy", None))
        self._graphs[layout].push(frame)
        return cast(VideoFrame, self._graphs[layout].pull())


def deinterlace(frame: VideoFrame) -> VideoFrame:
    """Rebuild one field from the other alone, so that no neighbouring frame need be kept."""
    graph = _make_graph(frame, ("bwdif", "mode=send_frame:deint=all"))
    # `bwdif` treats a stream's first frame that way, but only if another follows. It would leave a lone frame combed.
    graph.push(frame)
    graph.push(frame)
    return cast(VideoFrame, graph.pull())


def _make_graph(frame: VideoFrame, *filters: tuple[str, str | None]) -> Graph:
    """Chain filters, each a name and its arguments, for frames like this one."""
    graph = Graph()
    source = graph.add(
        "buffer",
        video_size=f"{frame.width}x{frame.height}",
        pix_fmt=frame.format.name,
        time_base="1/1000",
        colorspace=str(frame.colorspace),
        range=str(frame.color_range),
    )
    graph.link_nodes(source, *(graph.add(*each) for each in filters), graph.add("buffersink")).configure()
    return graph
