"""Models: all that has been trained or uploaded, to compare, keep or throw away."""
