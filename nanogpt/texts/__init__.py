"""From files as people have them to token files: reading, splitting, subwords and baselines."""
