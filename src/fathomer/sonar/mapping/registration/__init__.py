"""The motion between two frames."""
