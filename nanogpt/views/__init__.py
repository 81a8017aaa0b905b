"""HTML for the page and the notebook alike: the heads, the explorer and the map of a model."""
