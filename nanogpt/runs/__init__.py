"""A run: its folder and its log, and all that wraps the training loop from outside."""
