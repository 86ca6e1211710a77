"""Flags that several commands take. One named after a setting wins over it: pass it to `load_settings`."""

from typing import Annotated

from typer import Argument, Option

Videos = Annotated[str | None, Option(metavar="ROOT", help="Folder or s3://bucket/prefix of the videos.")]
Annotations = Annotated[str | None, Option(metavar="ROOT", help="Folder or s3://bucket/prefix for the results.")]
Stages = Annotated[str | None, Option(metavar="LIST", help="Stages to run, with commas between, or all.")]
Model = Annotated[str | None, Option(metavar="NAME", help="A preset or a checkpoint folder.")]
Detector = Annotated[str | None, Option(metavar="NAME", help="The shot detector.")]
Device = Annotated[str | None, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")]
IndexUrl = Annotated[
    str | None,
    Option("--index-url", "--opensearch", metavar="URL", help="postgresql://host/database or OpenSearch's address."),
]

Prefix = Annotated[str, Argument(help="Only the videos whose keys start with this.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
IncludeEmbargoed = Annotated[bool, Option("--include-embargoed", help="Don't leave out embargoed videos.")]
Concurrency = Annotated[int, Option(min=1, help="Videos to work on at once, each with its own models.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would be done, and change nothing.")]
