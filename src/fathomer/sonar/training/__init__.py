"""Learning a matcher."""
