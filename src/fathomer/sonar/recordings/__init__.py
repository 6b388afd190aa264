"""Sonar recordings, read lazily as Cartesian fans."""
