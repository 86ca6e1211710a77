"""Stores an attempt's results, in an order that keeps readers and later attempts safe from it."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from archive import layout
from archive.errors import ArchiveError, Conflict
from archive.jobs.lease import Lease
from archive.library import Archive
from archive.parallel import in_parallel
from archive.sidecar import Sidecar
from shotscribe.jobs.recognition import Recognition


class Publisher:
    """Stores one attempt's sidecars, each asset once. After a `StoreError`, a method can be called again."""

    def __init__(
        self,
        archive: Archive,
        lease: Lease,
        video: Recognition,
        scratch: Path,
        check: Callable[[], None],
        sidecar_version: str | None,
    ) -> None:
        """`sidecar_version` is that of the key's sidecar when the attempt began."""
        self.sidecar_version = sidecar_version
        self._archive, self._store = archive, archive.annotations
        self._lease, self._video = lease, video
        self._scratch, self._check = scratch, check
        self._uploaded: set[str] = set()
        self._begun: set[str] = set()  # an upload that failed may have landed
        self._named: set[str] = set()  # by a write that may have landed, so these stay whatever happens
        self._is_key_prepared = False

    def publish(self, sidecar: Sidecar) -> None:
        """Store the assets and what is carried over, and then the sidecar, so that a reader never meets it alone."""
        assets = self._upload(sidecar.assets())
        self._confirm(sidecar)
        if not self._is_key_prepared:
            self._video.prepare_key()
            self._is_key_prepared = True
        self._named |= assets
        # The new time changes the version even when no stage ran, which fences off an earlier attempt's write.
        sidecar.provenance.created_at = datetime.now(UTC)
        path, data = self._archive.sidecar_path(self._lease.key), sidecar.model_dump_json().encode()
        while True:
            with suppress(Conflict):
                self.sidecar_version = self._store.compare_and_swap(path, data, expected=self.sidecar_version)
                return
            current = self._store.stat(path)
            self._confirm(sidecar)
            self.sidecar_version = current.version if current else None

    def save_draft(self, sidecar: Sidecar) -> None:
        """Store results for a later attempt to go on from, and leave the key's sidecar as it is."""
        draft = f"{self._lease.asset_folder}draft-{uuid.uuid4().hex[:8]}.json"
        (self._scratch / draft).parent.mkdir(parents=True, exist_ok=True)
        (self._scratch / draft).write_bytes(sidecar.model_dump_json().encode())
        assets = self._upload({draft, *sidecar.assets()})
        self._video.check_source()
        self._named |= assets
        self._lease.renew(draft=draft, pending_stages=tuple(sidecar.pending_stages))

    def remove_assets_except(self, wanted: set[str]) -> None:
        """Remove the video's other assets, of whichever attempt."""
        unwanted = [entry.key for entry in self._store.list(layout.assets(self._lease.key)) if entry.key not in wanted]
        if unwanted:
            self._lease.renew()  # the lease is still ours after the listing, so no later attempt wrote these
            in_parallel(self._delete, unwanted)

    def withdraw(self) -> None:
        """Remove what this attempt uploaded for a sidecar that it never wrote."""
        with suppress(ArchiveError):
            in_parallel(self._store.delete, self._begun - self._named)

    def _upload(self, assets: set[str]) -> set[str]:
        """Upload those of the assets that are this attempt's own, and return them."""

        def upload(asset: str) -> None:
            self._check()
            self._begun.add(asset)
            self._store.write(asset, (self._scratch / asset).read_bytes())
            self._uploaded.add(asset)

        own = {asset for asset in assets if asset.startswith(self._lease.asset_folder)}
        in_parallel(upload, own - self._uploaded)
        return own

    def _delete(self, asset: str) -> None:
        self._check()
        self._store.delete(asset)

    def _confirm(self, sidecar: Sidecar) -> None:
        """Confirm the lease and the source. A sidecar version that was known before can't be a later attempt's."""
        self._check()
        self._lease.renew(pending_stages=tuple(sidecar.pending_stages))
        self._video.check_source()
