"""Errors, settings, types and threads. It knows neither job."""
