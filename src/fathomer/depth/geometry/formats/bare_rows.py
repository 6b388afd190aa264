"""Files of nothing but numbers, as Hamlyn and scikit-surgery publish them. Their names say which camera is meant."""

from pathlib import Path

import numpy as np

from fathomer.depth.geometry.cameras import is_rotation
from fathomer.depth.geometry.formats.entries import Entries


def name_rows(entries: Entries, path: Path) -> list[Entries]:
    """The numbers under the keys that their shape and the file's name imply."""
    blocks = [value for value in entries.values() if isinstance(value, np.ndarray) and value.size]
    if not blocks:
        return [entries]
    numbers = np.concatenate([block.ravel() for block in blocks])
    has_four_columns = blocks[0].shape[-1] == 4 and len(numbers) in (12, 16)
    if "dist" in path.name.lower() and len(numbers) < 9 + 4:
        return [{"distortion": numbers}]
    if len(numbers) == 3:
        return [{"translation": numbers}]
    if len(numbers) < 9 or not np.isfinite(numbers).all():
        return [entries]
    if has_four_columns:
        matrix = numbers.reshape(-1, 4)[:3]
        return [{"pose" if is_rotation(matrix[:, :3]) else "camera matrix": matrix}]
    matrix, rest = numbers[:9], numbers[9:]
    if is_rotation(matrix.reshape(3, 3)):
        return [{"rotation": matrix, "translation": rest} if len(rest) else {"rotation": matrix}]
    if matrix[-1] != 1:
        return [entries]
    if len(rest):  # Hamlyn's files end in k1, k2, p1 and p2
        return [{"camera matrix": matrix, "distortion": rest, "lens model": "standard"}]
    return [{"camera matrix": matrix}]
