"""Looking through a data set's folders, whose names may be in any letter case."""

from pathlib import Path

from fathomer.io.files import child_named, children


def folders_having(root: Path, name: str, levels: int) -> list[Path]:
    """The folders, down to `levels` below the root, that have an entry of this lower-case name."""
    if child_named(root, name):
        return [root]
    if levels == 0 or not root.is_dir():
        return []
    below = [child for child in children(root) if child.is_dir()]
    return [found for child in below for found in folders_having(child, name, levels - 1)]


def entry(folder: Path, name: str) -> Path:
    """The entry of this lower-case name. If there is none, the path that an error should name."""
    return child_named(folder, name) or folder / name
