"""Disparity from both eyes, with no training. `matcher.match_eyes` is the way in."""
