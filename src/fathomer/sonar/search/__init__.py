"""Finding an object in a recording."""
