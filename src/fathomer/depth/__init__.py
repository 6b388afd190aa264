"""Metric depth from one camera, learned from stereo footage."""
