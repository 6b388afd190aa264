"""KITTI's files, which describe four cameras: a grey pair, 0 and 1, and a colour pair, 2 and 3."""

import re
from pathlib import Path

from fathomer.depth.geometry.formats.entries import Entries


def camera_pairs(entries: Entries, path: Path) -> list[Entries]:
    """The colour pair and the grey pair, each with the name of its left camera's folder."""
    pairs = []
    for first in (2, 0):
        sides = {str(first): "left", str(first + 1): "right"}
        pair: Entries = {"left folder": f"image_{first}"}
        for key, value in entries.items():
            numbered = re.fullmatch(r"(\D+)0?(\d)", key)
            if numbered and numbered[2] in sides:
                pair[f"{sides[numbered[2]]}.{numbered[1]}"] = value
        if len(pair) > 1:
            pairs.append(pair)
    return pairs
