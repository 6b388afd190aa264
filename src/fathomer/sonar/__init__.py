"""Sonar patch matching, and the search, registration and mosaics built on it."""
