"""Stereo footage, from the files that users have to checked, rectified pairs."""
