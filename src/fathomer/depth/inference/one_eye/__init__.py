"""Depth from one eye, with a trained model."""
