from archive.paths import expand_home
from archive.stores.base import Store
from archive.stores.folder import FolderStore

S3_SCHEME = "s3://"


def split_s3(location: str) -> tuple[str, str]:
    """The bucket and key of an `s3://` address. Not a URL: `#`, `?` and `%` are ordinary characters in it."""
    bucket, _, key = location.removeprefix(S3_SCHEME).partition("/")
    return bucket, key


def open_store(location: str, *, housekeeping: str = ".shotscribe") -> Store:
    """A folder or `s3://bucket/prefix`. A folder that is written to keeps its locks below `housekeeping`."""
    if location.startswith(S3_SCHEME):
        from archive.stores.s3 import S3Store  # boto3 is slow to import

        return S3Store(*split_s3(location))
    return FolderStore(expand_home(location), housekeeping)
