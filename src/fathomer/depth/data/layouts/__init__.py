"""Where the eyes, the calibration and the ground truth lie, in each public data set and in users' own footage."""
