"""Where the page's scripts and styles are."""

from pathlib import Path

import plotly

STATIC = Path(__file__).resolve().parent.parent / "static"
PLOTLY_JS = Path(plotly.__file__).resolve().parent / "package_data" / "plotly.min.js"
