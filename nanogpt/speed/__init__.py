"""Faster ways to do what model.py and optim.py say. No result depends on reading these."""
