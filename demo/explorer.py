"""The Attention tab for one text, as a single HTML file that works offline."""

import json
from collections.abc import Mapping
from itertools import product
from string import Template

from demo import attention_view, markup
from demo.attention_view import Head
from demo.charts.heatmaps import heatmap, three_steps
from demo.components import PLOTLY_JS, STATIC
from demo.visitors import Visitor
from nanogpt.attention import Attention, HeadLabel
from nanogpt.tokenizer import Tokenizer


def explorer_html(
    visitor: Visitor,
    name: str,
    tokenizer: Tokenizer,
    seen: Attention,
    labels: Mapping[Head, HeadLabel],
    chosen: Head,
    silenced: list[Head],
) -> str:
    layers, heads, count, _ = seen.weights.shape
    data = {
        "chosen": "{}.{}".format(*chosen),
        "heads": {
            f"{layer}.{head}": {
                "name": attention_view.head_name(visitor, (layer, head), labels.get((layer, head))),
                "heatmap": heatmap(visitor, seen, layer, head),
                "steps": three_steps(visitor, seen, layer, head),
            }
            for layer, head in product(range(layers), range(heads))
        },
        "readings": [
            attention_view.reading(visitor, tokenizer, seen, seen, chosen, query) for query in range(count)
        ],
    }
    scripts = [PLOTLY_JS, STATIC / "chart.js", STATIC / "keyboard.js", STATIC / "explorer.js"]
    return Template((STATIC / "explorer.html").read_text("utf-8")).substitute(
        language=visitor.language,
        title=markup.join([name]),
        style=(STATIC / "style.css").read_text("utf-8"),
        grid=attention_view.head_grid(visitor, seen, labels, silenced),
        how_to_read=markup.hint(visitor.say("attention.how_to_read")),
        data=json.dumps(data).replace("<", "\\u003c"),  # so that no text can close the script
        scripts="\n;".join(path.read_text("utf-8") for path in scripts),
    )
