"""Generate: let a model write, or choose each token with it."""
