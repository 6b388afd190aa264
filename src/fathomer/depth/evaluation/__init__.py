"""Scoring depth against the truth or a proxy."""
