"""Comparing the names that people give keys, columns and units."""

import re

_LOOKALIKES = str.maketrans({"\N{MICRO SIGN}": "u", "\N{MASCULINE ORDINAL INDICATOR}": "\N{DEGREE SIGN}"})


def plain(name: str) -> str:
    """In lower case, without spaces and punctuation.

    >>> plain("Camera-0.Dist_Coeffs"), plain("Heading (°)")
    ('camera0distcoeffs', 'heading°')
    """
    return re.sub(r"[^\w\N{DEGREE SIGN}]|_", "", name.lower().translate(_LOOKALIKES))
