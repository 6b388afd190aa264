"""The matchers' networks."""
