"""Gathers what is stored for a video, from its key or from the ZIP file that is kept when another video replaces it.

That file is needed because a key's new video may be noticed before the old one's new key is, as when two are swapped.
"""

import re
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Literal
from zipfile import BadZipFile, ZipFile

from archive import layout
from archive.catalogue import Catalogue, Record
from archive.documents import parse_document
from archive.edits import Edits, read_edits
from archive.errors import Conflict, UnusableObject
from archive.identity.paths import REPLACED, replaced_path
from archive.library import Archive
from archive.parallel import in_parallel
from archive.sidecar import Model, Sidecar, Source

CONTENTS = "belongings.json"


class Belongings(Model):
    """What is stored for one video."""

    schema_version: Literal[1]
    source: Source
    sidecar: Sidecar | None
    """None if it was pruned, or an asset is missing."""
    edits: Edits | None
    record: Record

    def sidecar_for(self, source: Source, scratch: Path, asset_folder: str) -> Sidecar | None:
        """Return the sidecar as that of another source, and move its assets in `scratch` to the folder it now names."""
        if self.sidecar is None:
            return None
        old_folder = re.compile(f'{layout.assets(self.sidecar.source.key)}[^/"]+/(carried/)?')
        new_folder = f"{asset_folder}carried/"  # apart from the assets of any stage that is about to run
        for asset in self.sidecar.assets():
            path = scratch / old_folder.sub(new_folder, asset)
            path.parent.mkdir(parents=True, exist_ok=True)
            (scratch / asset).replace(path)
        sidecar = Sidecar.model_validate_json(old_folder.sub(new_folder, self.sidecar.model_dump_json()))
        for line in sidecar.transcript if source.key != sidecar.source.key else []:
            if line.file and not line.is_inherited:
                line.file = f"{sidecar.source.uri.rpartition('/')[0]}/{line.file}"
        sidecar.source = source
        for number, shot in enumerate(sidecar.shots):  # ids are unique in the archive, and the original may stay
            shot.id = source.shot_id(sidecar.fingerprints().get("shots", ""), number)
        return sidecar


def find_belongings(archive: Archive, source: Source, scratch: Path, *, assets: bool = True) -> Belongings | None:
    """Gather a video's belongings, with its `assets` in `scratch`. None if its key now holds only another video's.

    Raises `UnusableObject` if its edits or catalogue record can't be read.
    """
    sidecar = None
    with suppress(UnusableObject):
        sidecar = archive.read_sidecar(source.key)
    found = None
    if sidecar is None or (sidecar.source.key == source.key and sidecar.source.has_content_of(source)):
        found = _gather(archive, source, sidecar if assets else None, scratch)
    # Looked for last. It is written before anything under the key changes, so without it what was read is whole.
    return _unpack(archive, source, scratch, assets) or found


def keep_replaced(archive: Archive, sidecar: Sidecar, scratch: Path) -> None:
    """Store the belongings of a video that another is about to replace. Those from an earlier try stay as they are."""
    try:
        belongings = _gather(archive, sidecar.source, sidecar, scratch)
    except UnusableObject:  # damaged edits stay under the key, and mustn't keep its new video from being annotated
        return
    with NamedTemporaryFile(dir=scratch) as file:
        with ZipFile(file, "w") as bundle:
            bundle.writestr(CONTENTS, belongings.model_dump_json())
            for asset in sidecar.assets() if belongings.sidecar else []:
                bundle.write(scratch / asset, asset)
        file.flush()
        with suppress(Conflict):
            archive.annotations.add(replaced_path(sidecar.source), Path(file.name))


def download_assets(archive: Archive, assets: set[str], scratch: Path) -> bool:
    """Fetch into `scratch` the assets that aren't there yet. Returns False if any is missing."""

    def download(asset: str) -> bool:
        path = (scratch / asset).resolve()
        if not path.is_relative_to(scratch):
            return False
        if not path.exists() and (blob := archive.annotations.read(asset)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(blob.data)
        return path.exists()

    return all(in_parallel(download, assets))


def _gather(archive: Archive, source: Source, sidecar: Sidecar | None, scratch: Path) -> Belongings:
    is_whole = sidecar is not None and download_assets(archive, sidecar.assets(), scratch)
    return Belongings(
        schema_version=1,
        source=source,
        sidecar=sidecar if is_whole else None,
        edits=read_edits(archive, source.key),
        record=Catalogue(archive.annotations).read(source.key),
    )


def _unpack(archive: Archive, source: Source, scratch: Path, assets: bool) -> Belongings | None:
    store, path = archive.annotations, replaced_path(source)
    if (entry := store.stat(path)) is None:
        return None
    folder = scratch / REPLACED
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with ZipFile(store.fetch(entry, folder)) as bundle:
            belongings = parse_document(Belongings, bundle.read(CONTENTS), store.uri(path))
            if belongings.sidecar and assets:
                bundle.extractall(scratch, belongings.sidecar.assets())
    except Conflict:  # another worker has just finished with it
        return None
    except (BadZipFile, KeyError) as error:
        raise UnusableObject(f"{store.uri(path)} is damaged ({error}). Delete it to go on without it") from error
    return belongings if belongings.source.has_content_of(source) else None
