"""Plotly figures, as plain dictionaries, for the page and a notebook alike."""
