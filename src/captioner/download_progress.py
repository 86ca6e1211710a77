"""Reports a model download on standard error, in whole lines that suit a terminal and a log alike."""

import io
from typing import Any

from rich.filesize import decimal
from tqdm import tqdm

from captioner.progress import print_status

REPORT_INTERVAL_S = 3.0


def announce_download(name: str, revision: str, size_bytes: int) -> None:
    print_status(f"Downloading {name} at {revision[:12]} from the Hugging Face hub: {decimal(size_bytes)}")


class DownloadProgress(tqdm):  # type: ignore[misc]
    """Prints a line every few seconds. The hub's own bar is hidden when standard error is no terminal."""

    def __init__(self, **options: Any) -> None:
        timing = {"delay": REPORT_INTERVAL_S, "mininterval": REPORT_INTERVAL_S, "miniters": 1}
        super().__init__(**options | timing | {"file": io.StringIO()})  # tqdm's cursor movements are discarded

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        of_total = f" of {decimal(int(self.total))}" if self.total else ""
        print_status(f"  {self.desc.rpartition('/')[2]}: {decimal(int(self.n))}{of_total}")
