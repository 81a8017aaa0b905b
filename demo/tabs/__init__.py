"""One file for each tab. None imports another."""
