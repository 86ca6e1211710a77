"""Pack training pictures into one file, then train the shot network on them."""

import argparse
import zipfile
from dataclasses import fields
from pathlib import Path

from ingest.shots.training.fit import Recipe, train
from ingest.shots.training.textures import pack


def main(arguments: list[str] | None = None) -> None:
    parser = _parser()
    given = parser.parse_args(arguments)
    try:
        given.out.parent.mkdir(parents=True, exist_ok=True)
        if given.command == "pack":
            pack(given.clips, given.photographs, given.count, given.out)
        else:
            recipe = Recipe(**{field.name: getattr(given, field.name) for field in fields(Recipe)})
            score = train(given.material, given.out, recipe)
            print(f"held-out edits: F1 {score.f1:.3f} ({score.hits} hits, {score.false} false, {score.missed} missed)")
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        parser.exit(1, f"{error}\n")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m ingest.shots.training", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    packing = commands.add_parser("pack", help="scale clips and photographs down into one file")
    packing.add_argument("--clips", type=Path, required=True, help="a folder of single shots, with manifest.json")
    packing.add_argument("--photographs", type=Path, required=True, help="a folder of photographs")
    packing.add_argument("--count", type=int, default=4000, help="how many photographs to take")
    packing.add_argument("--out", type=Path, required=True)
    fitting = commands.add_parser("fit", help="compose edits from packed material and train on them")
    fitting.add_argument("material", type=Path)
    fitting.add_argument("--out", type=Path, required=True, help="the safetensors file to write")
    for field in fields(Recipe):
        fitting.add_argument(f"--{field.name.replace('_', '-')}", type=int, default=field.default)
    return parser


if __name__ == "__main__":
    main()
