"""Deciding whether two patches match."""
