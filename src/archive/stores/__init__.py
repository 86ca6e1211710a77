"""Where objects are kept. A new kind of store implements `base.Store` and gets a branch in `open_store`."""

from archive.paths import expand_home
from archive.stores.base import Store
from archive.stores.folder import FolderStore

S3_SCHEME = "s3://"


def split_s3(location: str) -> tuple[str, str]:
    """Split an `s3://` address into bucket and key. It is not a URL: `#`, `?` and `%` are ordinary characters in it."""
    bucket, _, key = location.removeprefix(S3_SCHEME).partition("/")
    return bucket, key


def open_store(location: str, *, housekeeping: str = ".shotscribe", escape_names: bool = True) -> Store:
    """Open a folder or `s3://bucket/prefix`. The options apply to a folder: see `FolderStore`."""
    if location.startswith(S3_SCHEME):
        from archive.stores.s3 import S3Store  # boto3 is slow to import

        return S3Store(*split_s3(location))
    return FolderStore(expand_home(location), housekeeping, escape_names=escape_names)
