"""Calibration files, in steps that every format shares.

`entries` reads a file's keys and values, `roles` says what each key stands for, and `assembly` builds the cameras
from that. `reader` runs these, and holds the table of what single formats add: a unit, or a layout that must
be put into ordinary keys first.
"""
