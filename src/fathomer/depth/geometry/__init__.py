"""The rig, rectification and calibration files."""
