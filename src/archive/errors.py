"""What can go wrong with storage, sorted by whose fault it is. Commands print these without a traceback."""


class ArchiveError(Exception):
    """The base of the errors here."""


class StoreError(ArchiveError):
    """The store can't be used now (an outage, throttling, a full disk, bad credentials). No video is to blame."""


class Forbidden(StoreError):
    """Access was denied, to one object or to all. Workers wait; a reader of many objects reports it and goes on."""


class Conflict(ArchiveError):
    """The object is not at the version that a conditional read or write expected."""


class UnusableObject(ArchiveError):
    """This one object can't be read or written, and trying again won't help: an impossible name, no permission."""


class ColdStorage(UnusableObject):
    """The object is archived, as in Glacier, and must be restored before it can be read."""


class DamagedSidecar(UnusableObject):
    """A sidecar can't be parsed, and may be made again. One from a later release is only an `UnusableObject`."""


class DamagedAsset(UnusableObject):
    """An asset that a sidecar names is damaged, or without a `cause` is missing."""

    def __init__(self, asset: str, cause: object = None) -> None:
        super().__init__(f"{asset} is damaged ({cause})" if cause else f"{asset} is missing")
        self.asset = asset


class UnsafeOperation(ArchiveError):
    """An operation was refused because it would put stored work at risk. The message says how to mend that."""


class InvalidInput(ArchiveError):
    """What a person asked for can't be done as it stands. The message is for them, and nothing was changed."""
