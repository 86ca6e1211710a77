import io
from html.parser import HTMLParser

import av
import numpy as np

from ingest.reading.reader import open_video
from tests.servers import wait_for
from tests.sidecars import add_video, shot, write_sidecar

AS_BROWSER = {"Accept": "text/html"}
ODD_KEY = "a b/#1 ?x=1&y 100%25 'it' \"is\" <script>alert(1)<\\script> Überfahrt 東京;[0].mp4"


class Page(HTMLParser):
    """A page as a parser reads it, so that markup can't pass for text."""

    def __init__(self, response):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, tag, attribute):
        return [attributes[attribute] for name, attributes in self.elements if name == tag and attribute in attributes]


def store_video(archive, key, path, captions=("A dog.",)):
    """Store a real video, with a sidecar that holds its real facts and shots of equal length."""
    with open_video(path) as reader:
        for _ in reader:
            pass
        facts = reader.facts
    archive.videos.write(key, path.read_bytes())
    names = ("container", "codec", "width", "height", "interlaced", "hdr", "complete", "duration_s")
    names += ("rotation_deg", "mirrored")
    shots = [shot(caption, seconds=facts.duration_s / len(captions)) for caption in captions]
    sidecar = add_video(archive, key, shots, rate=facts.frame_rate, **{name: getattr(facts, name) for name in names})
    sidecar.source.bytes = path.stat().st_size
    write_sidecar(archive, sidecar)
    return sidecar


def wait_until_prepared(client, path, **body):
    """The last answer, once the copy is ready or has failed."""

    def settled():
        response = client.post(path, json=body)
        return [response] if response.is_error or response.json()["url"] else None

    return wait_for(settled, "the copy")[0]


def frames_of(data, size=(16, 16)):
    """The time and a small picture of each frame, as a player that knows nothing of shotscribe finds them."""
    with av.open(io.BytesIO(data)) as container:
        shrink = av.video.reformatter.VideoReformatter().reformat
        return [
            (frame.time, shrink(frame, *size, "rgb24", interpolation="AREA").to_ndarray().astype(np.int16))
            for frame in container.decode(video=0)
        ]
