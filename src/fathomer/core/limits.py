"""Bounds on input, far above what real files need. docs/formats.md lists them for users."""

IMAGE_PIXELS = 70_000_000  # two 8K eyes side by side are 66 million
SETTINGS_BYTES = 1_000_000  # calibrations, configurations and one frame's annotations
TABLE_BYTES = 100_000_000  # pair lists, navigation logs and whole-data-set annotations
NESTING = 32  # levels of brackets or indentation in a document
SONAR_BEAMS = 4096
SONAR_SAMPLES = 16_384
