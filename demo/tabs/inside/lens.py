"""The guess after each layer, and the parts that pushed the winning token."""

import numpy as np

from demo.tabs.inside.scene import Scene
from demo.widgets.tab import View
from nanogpt.analysis.lens import attribute, logit_lens
from nanogpt.figures.labels import plain
from nanogpt.figures.stacks import stack, table
from nanogpt.views import markup
from nanogpt.views.markup import tag

GUESSES = 4


def render(scene: Scene) -> View:
    say, config = scene.say, scene.config
    layers = [say("plot.layer", layer=layer) for layer in range(config.n_layer)]
    height = max(330, 60 + 30 * len(layers))

    probabilities = logit_lens(scene.model, scene.trace, scene.position)
    guesses = np.argsort(-probabilities, axis=1)[:, :GUESSES]
    chances = np.take_along_axis(probabilities, guesses, axis=1)
    texts = [
        [
            f"<b>{label}</b> {plain(f'{chance:.0%}')}"
            for label, chance in zip(scene.labels_of(row), each, strict=True)
        ]
        for row, each in zip(guesses, chances, strict=True)
    ]
    sentence = say("lens.says", token=scene.token)
    lens = table(say("plot.guesses"), chances, [say("part.embedding"), *layers], texts=texts, most=1)
    yield "title", markup.heading(say("lens.title"))
    yield "sentence", tag("p", "sentence", sentence)
    yield "chart", stack([lens], sentence, height)
    yield "below", markup.hint(say("lens.caveat"))

    winner = int(scene.at("lm_head").argmax())
    title = markup.heading(say("lens.pushed", guess=scene.name_of(winner)))
    if config.without == "residuals":
        yield "side_title", title + markup.notice(say("lens.no_sum"))
        return
    parts = attribute(scene.model, scene.trace, scene.position, winner)
    pushes = np.column_stack([parts.heads, parts.mlps])
    columns = [*map(str, range(config.n_head)), "MLP"]
    sentence = say("lens.pushed_says", guess=scene.name_of(winner))
    places = 1 if np.abs(pushes).max() > 1 else 2
    written = [[f"{round(float(push), places) + 0:+.{places}f}" for push in row] for row in pushes]
    yield "side_title", title + tag("p", "sentence", sentence)
    yield (
        "side_chart",
        stack([table(say("plot.pushes"), pushes, layers, None, columns, written)], sentence, height),
    )
    sums = {"heads": parts.heads.sum(), "mlps": parts.mlps.sum(), "logit": scene.at("lm_head")[winner]}
    total = say("lens.sum", rest=parts.embedding + parts.biases + parts.mean_logit, **sums)
    yield "side", tag("p", "working", total) + markup.hint(say("lens.rest", **vars(parts)))
