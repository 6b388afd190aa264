"""Depth from both eyes: from users' footage and arrays to the matcher in `depth.two_eyes`, and back."""
