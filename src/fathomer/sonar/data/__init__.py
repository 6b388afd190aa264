"""Patches and pairs of them, from the files that users have."""
