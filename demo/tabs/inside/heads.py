"""The stages of the walk inside attention."""

import math

import numpy as np
from markupsafe import Markup

from demo.tabs.inside.scene import Scene, within
from demo.tabs.inside.stage import Stage, lines_of
from nanogpt.figures.labels import plain, token_label, visible
from nanogpt.figures.stacks import rotations, table, token_bars, vector, vectors
from nanogpt.figures.style import MUTED
from nanogpt.model import CausalSelfAttention, attention
from nanogpt.positions import rotate
from nanogpt.views.markup import chooser, numbered

CLOCKS = 4
MIXED = 6  # values that are shown one by one


def qkv(scene: Scene) -> Stage:
    say, config = scene.say, scene.config
    plots = [vector(say("plot.input"), scene.at("h.*.ln_1"))]
    for name in "qkv":
        plots.append(
            vector(
                say(f"plot.{name}"),
                scene.at(f"h.*.attn.{name}").ravel(),
                heads=config.n_head,
                head=scene.head,
            )
        )
    sentence = say("stage.qkv.says", token=scene.token, heads=config.n_head, size=config.head_size)
    code = lines_of(CausalSelfAttention.forward, "self.c_attn(", "qkv.view(", "q.transpose(")
    return Stage(sentence, plots, code, choices=_heads(scene))


def rotation(scene: Scene) -> Stage:
    say = scene.say
    before, after = scene.at("h.*.attn.q")[scene.head], scene.at("h.*.attn.q_rotated")[scene.head]
    pairs = np.arange(min(CLOCKS, len(before) // 2))
    cos, sin = scene.model.transformer.cos_sin.numpy()[scene.position, pairs].T
    angles = np.degrees(np.arctan2(sin, cos)) % 360
    labels = [f"{angle:.0f}°" for angle in angles]
    plots = [
        rotations(say("plot.pairs"), before.reshape(-1, 2)[pairs], after.reshape(-1, 2)[pairs], labels),
        *vectors({say("plot.q_before"): before, say("plot.q_after"): after}),
    ]
    code = lines_of(CausalSelfAttention.forward, "rotate(") + lines_of(rotate, "pairs * cos_sin")
    sentence = say("stage.rotation.says", position=scene.position)
    return Stage(sentence, plots, code, choices=_heads(scene))


def score(scene: Scene) -> Stage:
    say, trace, head = scene.say, scene.trace, scene.head
    seen = _seen(scene)
    strongest = int(scene.at("h.*.attn.weights")[head].argmax())
    chosen = scene.state.key
    key = within(chosen[1], seen) if chosen and chosen[0] == scene.stamp else strongest

    ending = "_rotated" if scene.config.position == "rotary" else ""
    q = scene.at(f"h.*.attn.q{ending}")[head]
    k = trace[f"h.{scene.layer}.attn.k{ending}"][head, key]
    other = visible(trace.labels[key])
    plots = [
        *vectors({say("plot.q_of", token=plain(scene.token)): q, say("plot.k_of", token=plain(other)): k}),
        vector(say("plot.products"), q * k),
    ]
    terms = " + ".join(f"({a:.2f} × {b:.2f})" for a, b in zip(q[:2], k[:2], strict=True))
    total, result = float(q @ k), scene.at("h.*.attn.scores")[head, key]
    working = say("stage.score.working", terms=terms, total=total, size=len(q), score=result)
    keys = chooser(say("inside.key"), "key", dict(enumerate(map(visible, trace.labels[:seen]))), key)
    sentence = say("stage.score.says", token=scene.token, other=other, score=result)
    return Stage(sentence, plots, lines_of(attention, "q @ k"), working, _heads(scene) + keys)


def weights(scene: Scene) -> Stage:
    say, labels = scene.say, list(map(token_label, scene.trace.labels))
    scores, shares = scene.at("h.*.attn.scores")[scene.head], scene.at("h.*.attn.weights")[scene.head]
    plots = [
        token_bars(say("plot.scores"), labels, scores, None, ".1f"),
        token_bars(say("plot.weights"), labels, shares, int(shares.argmax()), ".0%"),
    ]
    if math.isinf(scene.at("h.*.attn.masked")[scene.head, -1]):
        future = {"x0": scene.position + 0.5, "x1": len(labels) - 0.5, "y0": 0, "y1": 1}
        look = {"type": "rect", "xref": "x", "yref": "y domain", "fillcolor": "#8883", "line": {"width": 0}}
        words = {
            "label": {"text": say("plot.masked"), "textangle": -90, "font": {"color": MUTED, "size": 13}}
        }
        plots[0].shapes.append(future | look)
        plots[1].shapes.append(future | look | words)
    key = "stage.weights.says" if scene.config.causal_mask else "stage.weights.unmasked"
    sentence = say(key, other=visible(scene.trace.labels[shares.argmax()]), weight=shares.max())
    return Stage(sentence, plots, lines_of(attention, "masked_fill", "F.softmax"), choices=_heads(scene))


def mix(scene: Scene) -> Stage:
    say, trace = scene.say, scene.trace
    shares = scene.at("h.*.attn.weights")[scene.head, : _seen(scene)]
    terms = shares[:, None] * trace[f"h.{scene.layer}.attn.v"][scene.head, : len(shares)]
    order = np.argsort(-shares, kind="stable")
    largest, rest = order[:MIXED], order[MIXED:]
    rows = [plain(f"{shares[key]:.0%} × ") + token_label(trace.labels[key]) for key in largest]
    values = terms[largest]
    if len(rest):
        rows.append(say("plot.rest"))
        values = np.vstack([values, terms[rest].sum(axis=0)])
    plots = [
        table(say("plot.weighted"), values, rows),
        vector(say("plot.mixed"), scene.at("h.*.attn.heads")[scene.head]),
    ]
    sentence = say("stage.mix.says", token=scene.token)
    return Stage(sentence, plots, lines_of(attention, "@ v"), choices=_heads(scene))


def merge(scene: Scene) -> Stage:
    say, heads = scene.say, scene.config.n_head
    plots = [
        vector(say("plot.merged"), scene.at("h.*.attn.merged"), heads=heads, head=scene.head),
        vector(say("plot.attn"), scene.at("h.*.attn")),
    ]
    code = lines_of(CausalSelfAttention.forward, ".merged", "self.c_proj(")
    return Stage(say("stage.merge.says", heads=heads), plots, code, choices=_heads(scene))


def _heads(scene: Scene) -> Markup:
    return chooser(scene.say("inside.head"), "head", numbered(scene.config.n_head), scene.head)


def _seen(scene: Scene) -> int:
    """How many tokens the followed one may look at."""
    return scene.position + 1 if scene.config.causal_mask else len(scene.trace.tokens)
