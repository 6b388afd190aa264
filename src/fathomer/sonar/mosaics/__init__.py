"""From a recording to poses and one blended picture."""
