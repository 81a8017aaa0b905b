"""Train: pick how long, press Start, and watch the loss fall."""
