"""All heads on one text, as a single HTML file that works offline."""

from itertools import product
from string import Template

from markupsafe import Markup, escape
from plotly.io.json import to_json_plotly

from nanogpt.attention import Head
from nanogpt.figures.heatmaps import heatmap, three_steps
from nanogpt.views.files import PLOTLY_JS, STATIC
from nanogpt.views.heads import HeadsView, head_grid, head_name, reading


def explorer_html(view: HeadsView, title: str, chosen: Head, caption: Markup) -> str:
    seen, language = view.seen, view.language
    layers, heads, count, _ = seen.weights.shape
    data = {
        "chosen": "{}.{}".format(*chosen),
        "heads": {
            "{}.{}".format(*head): {
                "name": head_name(view, head),
                "heatmap": heatmap(seen, head, language=language),
                "steps": three_steps(seen, head, language),
            }
            for head in product(range(layers), range(heads))
        },
        "readings": [reading(view, chosen, query) for query in range(count)],
    }
    scripts = [PLOTLY_JS, STATIC / "chart.js", STATIC / "keyboard.js", STATIC / "explorer.js"]
    return Template((STATIC / "explorer.html").read_text("utf-8")).substitute(
        language=language,
        title=escape(title),
        style=(STATIC / "views.css").read_text("utf-8"),
        grid=head_grid(view),
        how_to_read=caption,
        data=to_json_plotly(data),  # which escapes <, so that no text can close the script
        scripts="\n;".join(path.read_text("utf-8") for path in scripts),
    )
