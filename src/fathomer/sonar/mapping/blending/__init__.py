"""Drawing placed frames as one picture."""
