"""The Attention tab for one text, as a single HTML file that works offline."""

from itertools import product
from string import Template

from markupsafe import escape
from plotly.io.json import to_json_plotly

from demo.tabs.attention import panels
from demo.tabs.attention.scene import Scene
from demo.widgets.static import PLOTLY_JS, STATIC
from demo.widgets.tab import Page
from nanogpt.figures.heatmaps import heatmap, three_steps


def explorer_html(page: Page, scene: Scene, title: str) -> str:
    seen, language = scene.seen, page.visitor.language
    layers, heads, count, _ = seen.weights.shape
    data = {
        "chosen": "{}.{}".format(*scene.focus.head),
        "heads": {
            "{}.{}".format(*head): {
                "name": panels.head_name(page, scene, head),
                "heatmap": heatmap(seen, head, language=language),
                "steps": three_steps(seen, head, language),
            }
            for head in product(range(layers), range(heads))
        },
        "readings": [panels.reading(page, scene, query) for query in range(count)],
    }
    scripts = [PLOTLY_JS, STATIC / "chart.js", STATIC / "keyboard.js", STATIC / "explorer.js"]
    return Template((STATIC / "explorer.html").read_text("utf-8")).substitute(
        language=language,
        title=escape(title),
        style=(STATIC / "style.css").read_text("utf-8"),
        grid=panels.head_grid(page, scene),
        how_to_read=panels.caption(page, scene, "heatmap"),
        data=to_json_plotly(data),  # which escapes <, so that no text can close the script
        scripts="\n;".join(path.read_text("utf-8") for path in scripts),
    )
