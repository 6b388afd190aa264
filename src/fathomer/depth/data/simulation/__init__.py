"""Simulated stereo endoscopy with exact depth."""
