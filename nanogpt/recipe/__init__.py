"""What to train, and how: the presets, `auto`, and what the fast recipe adds to the tutorials'."""
