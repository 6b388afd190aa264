"""Making a calibration from stereo footage of a checkerboard or a ChArUco board."""
