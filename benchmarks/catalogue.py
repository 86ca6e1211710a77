"""How long `shotscribe catalogue import` takes on a large sheet, into a folder and into a real SeaweedFS.

    python -m benchmarks.catalogue [ROWS]

The sheet has ten columns, with dates written day first. In the folder every row has a video. The bucket has none, so
its figures leave out the listing, which `benchmarks.listing` measures.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import openpyxl

from benchmarks.listing import video_key
from tests.servers import Seaweed

HEADINGS = ["Key", "Title", "Description", "Date", "Rights", "Series", "Episode", "Tape No.", "Subject", "Producer"]
SYLLABLES = ["ba", "ken", "lo", "mü", "ra", "sté", "ti", "vor", "wen", "zu"]


def make_rows(count: int) -> Iterator[list[object]]:
    generator = random.Random(0)
    vocabulary = ["".join(generator.choices(SYLLABLES, k=3)) for _ in range(2000)]

    def words(number: int, between: str = " ") -> str:
        return between.join(generator.choices(vocabulary, k=number))

    yield [*HEADINGS]
    for number in range(count):
        date = f"{generator.randint(1, 28):02}/{generator.randint(1, 12):02}/{generator.randint(1930, 2020)}"
        rights = generator.choice(["cleared", "restricted", "unknown"])
        facts = [date, rights, words(1), number % 200, f"T{number:07}", words(3, "; "), words(2)]
        yield [video_key(number), words(4), words(40), *facts]


def write_files(folder: Path, count: int) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    with (folder / "sheet.csv").open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file)
        for row in make_rows(count):
            table.writerow(row)
            sheet.append(row)
    book.save(folder / "sheet.xlsx")
    for path in (folder / "videos" / video_key(number) for number in range(count)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def measure(label: str, file: Path, root: str, annotations: str) -> None:
    command = [str(Path(sys.executable).with_name("shotscribe")), "catalogue", "import", str(file), "--json"]
    command += ["--date-order", "dmy", "--videos", f"{root}/videos", "--annotations", f"{root}/{annotations}"]
    started_s = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        report = json.load(process.stdout)
        _, _, usage = os.wait4(process.pid, 0)
    times = f"{time.monotonic() - started_s:.1f} | {usage.ru_utime + usage.ru_stime:.1f}"
    print(f"| {label} | {report['added']:,} | {times} | {usage.ru_maxrss / 1024:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", type=int, nargs="?", default=100_000)
    count = parser.parse_args().rows
    for name in [name for name in os.environ if name.startswith(("AWS_", "SHOTSCRIBE_"))]:
        del os.environ[name]
    os.environ.update(AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test", AWS_EC2_METADATA_DISABLED="true")
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryDirectory() as server_folder:
        write_files(folder := Path(name), count)
        print("| Import | Records added | Wall s | CPU s | Peak MiB |\n|---|---|---|---|---|")
        measure("Excel, into a folder", folder / "sheet.xlsx", name, "annotations")
        measure("The same rows again, as CSV", folder / "sheet.csv", name, "annotations")
        with Seaweed(Path(server_folder)).running() as server:
            os.environ["AWS_ENDPOINT_URL"] = server.url
            measure("CSV, into S3", folder / "sheet.csv", f"s3://{server.bucket}", "annotations")


if __name__ == "__main__":
    main()
