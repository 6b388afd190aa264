"""Scoring a matcher on labelled pairs."""
