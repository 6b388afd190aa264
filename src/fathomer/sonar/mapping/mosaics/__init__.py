"""Making a mosaic from start to end, and writing its files and its page."""
