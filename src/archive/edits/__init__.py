"""People's captions, notes, tags and approvals of shots. See docs/search.md."""

from archive.edits.by_shot import ShotEdits, edits_by_shot
from archive.edits.files import Edit, Edits, edits_path, read_edits, read_edits_with_version, write_edits
from archive.edits.saving import MAX_AUTHOR_CHARACTERS, EditConflict, check_tags_size, save_edit

__all__ = [
    "MAX_AUTHOR_CHARACTERS",
    "Edit",
    "EditConflict",
    "Edits",
    "ShotEdits",
    "check_tags_size",
    "edits_by_shot",
    "edits_path",
    "read_edits",
    "read_edits_with_version",
    "save_edit",
    "write_edits",
]
