"""A neuron's favourite passages."""

import numpy as np
from markupsafe import Markup

from demo.tabs.inside.scene import Scene, within
from demo.widgets.tab import View
from nanogpt.analysis.neurons import favourite_passages, survey
from nanogpt.figures.labels import visible
from nanogpt.views import markup
from nanogpt.views.markup import chooser, numbered, tag

OFFERED = 6


def render(scene: Scene) -> View:
    say, corpus, outputs = scene.say, scene.corpus, scene.at("h.*.mlp.gelu")
    loudest = scene.striking_neurons()[:OFFERED]
    neuron = loudest[0] if scene.state.neuron is None else within(scene.state.neuron, len(outputs))
    yield "neuron", {"value": neuron, "maximum": len(outputs) - 1}
    yield "title", markup.heading(say("neurons.title", layer=scene.layer, neuron=neuron))
    yield "sentence", tag("p", "sentence", say("neurons.says"))
    layers = chooser(say("inside.layer"), "layer", numbered(scene.config.n_layer), scene.layer)
    offered = {each: str(each) for each in loudest}
    yield "choices", layers + chooser(say("neurons.loudest", token=scene.token), "neuron", offered, neuron)

    chore = scene.page.visitor.chore
    found = scene.loaded.once(("survey", corpus.fingerprint), chore, survey, scene.model, corpus.data)
    passages, firing = favourite_passages(scene.model, found, scene.layer, neuron)
    most = max(float(firing.max()), 1e-6)
    rows = [_passage(scene, tokens, values, most) for tokens, values in zip(passages, firing, strict=True)]
    source = markup.hint(say("neurons.read", tokens=found.windows.size, text=corpus.name))
    yield "below", tag("div", "passages", *rows) + source


def _passage(scene: Scene, tokens: np.ndarray, values: np.ndarray, most: float) -> Markup:
    lit = []
    for label, value in zip(scene.loaded.lm.tokenizer.labels(tokens), values, strict=True):
        weight = max(0.0, value / most)
        words = visible(label).replace("␣", " ") if weight < 0.2 else visible(label)
        look = {"style": f"--weight:{weight:.2f}", "title": f"{value:.2f}"}
        lit.append(tag("span", "strong" if weight > 0.6 else "", words, **look))
    return tag("small", "", f"{values.max():.2f}") + tag("div", "", *lit)
