"""The training queue, and the workers that it feeds."""
