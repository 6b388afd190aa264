"""Learning depth from stereo pairs."""
