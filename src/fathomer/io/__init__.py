"""Reading frames, tables and documents, and writing results."""
