"""Using it all from a notebook: training at once, results that draw themselves, and the page in a cell."""
