"""Placing every frame of a run: its links, its loop closures, and the poses that fit them."""
