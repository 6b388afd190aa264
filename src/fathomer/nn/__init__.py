"""Network blocks that both jobs use."""
