"""Calibrations: reading them, fitting them to frames, and making them."""
