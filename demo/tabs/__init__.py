"""A file or a folder for each tab. None imports another."""
