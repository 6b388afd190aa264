"""A prediction as files, pictures and a page."""
