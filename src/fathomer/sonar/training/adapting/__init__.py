"""Adapting a matcher to recordings without labels, and checking it against the model that it started from."""
