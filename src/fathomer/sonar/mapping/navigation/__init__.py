"""A vehicle's own idea of where it was: reading it, and bringing it to the frames."""
