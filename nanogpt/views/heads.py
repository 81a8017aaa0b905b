"""The markup around a heatmap: the grid of heads, the text lit up, and the prediction."""

from dataclasses import dataclass

from markupsafe import Markup

from nanogpt.attention import Attention, Head, HeadLabel
from nanogpt.figures.heatmaps import thumbnail
from nanogpt.figures.labels import visible
from nanogpt.support.messages import say
from nanogpt.views import markup
from nanogpt.views.markup import tag

PREDICTIONS = 5
STRONGEST = 3
WIDE_GRID = 6  # heads; with more, a head's kind is only its first letter


@dataclass(frozen=True)
class HeadsView:
    """A model's heads on one text, in one language."""

    whole: Attention
    seen: Attention  # with the silenced heads off
    labels: dict[Head, HeadLabel]
    silenced: list[Head]
    language: str

    def say(self, key: str, /, **values: object) -> str:
        return say(key, self.language, **values)


def head_name(view: HeadsView, head: Head) -> str:
    name, found = view.say("attention.head", layer=head[0], head=head[1]), view.labels.get(head)
    if head in view.silenced:
        return f"{name} · {view.say('head.off')}"
    if found is None:
        return name
    return view.say("attention.named", head=name, kind=view.say(f"head.{found.kind}"), score=found.score)


def head_grid(view: HeadsView) -> Markup:
    layers, heads = view.seen.weights.shape[:2]
    cells = [tag("small", "", ""), *(tag("small", "", head) for head in range(heads))]
    initials: dict[str, str] = {}
    for layer in range(layers):
        cells.append(tag("small", "", layer))
        for head in range(heads):
            found, off = view.labels.get((layer, head)), (layer, head) in view.silenced
            word = view.say("head.off") if off else view.say(f"head.{found.kind}.short") if found else ""
            if word and heads > WIDE_GRID:
                initials[word[0]], word = word, word[0]
            name = head_name(view, (layer, head))
            picture = tag("img", "", src=thumbnail(view.seen.weights[layer, head]), alt="")
            place = {
                "data_pick": f"{layer}.{head}",
                "tabindex": -1 if layer or head else 0,
            }  # arrows reach the rest
            caption = tag("small", "", word or "\xa0")
            cells.append(
                tag("button", "off" if off else "", picture, caption, title=name, aria_label=name, **place)
            )
    grid = tag(
        "div",
        "heads",
        *cells,
        data_columns=heads,
        style=f"grid-template-columns:auto repeat({heads},minmax(0,72px))",
    )
    key = " · ".join(f"{initial} = {word}" for initial, word in sorted(initials.items()))
    return markup.join([markup.hint(view.say("attention.grid")), markup.hint(key) if key else None, grid])


def reading(view: HeadsView, head: Head, query: int) -> Markup:
    """What one token looked at, and what it predicts."""
    token = visible(view.seen.labels[query])

    def outcome(attention: Attention, title: str | None = None) -> Markup:
        loss = (
            None
            if attention.loss is None
            else tag("p", "loss", view.say("attention.loss", loss=attention.loss))
        )
        prediction = _prediction(attention, query)
        return tag("div", "", title and tag("small", "", view.say(title)), prediction, loss)

    outcomes = [outcome(view.seen)]
    if view.silenced:
        outcomes = [outcome(view.whole, "attention.all_on"), outcome(view.seen, "attention.some_off")]
    return markup.join(
        [
            markup.heading(view.say("attention.looked_at", token=token)),
            _lit_text(view.seen, head, query),
            markup.hint(f"{_strongest(view, head, query)} {view.say('attention.pick_token')}"),
            markup.heading(view.say("attention.predicts", token=token)),
            tag("div", "cards", *outcomes),
        ]
    )


def _strongest(view: HeadsView, head: Head, query: int) -> str:
    """In figures, since a finger cannot hover."""
    weights = view.seen.weights[head][query]
    keys = [key for key in (-weights).argsort()[:STRONGEST] if weights[key] >= 0.005]
    shares = " · ".join(f"“{visible(view.seen.labels[key])}” {weights[key]:.0%}" for key in keys)
    return view.say("attention.most", shares=shares) if keys else ""


def _lit_text(seen: Attention, head: Head, query: int) -> Markup:
    tokens = []
    for key, (name, weight) in enumerate(zip(seen.labels, seen.weights[head][query], strict=True)):
        role = "query" if key == query else "future" if key > query and seen.causal_mask else ""
        strong = " strong" if weight > 0.5 else ""
        look = {"style": f"--weight:{weight:.3f}", "title": f"{weight:.1%}"}
        tokens.append(
            tag(
                "button",
                role + strong,
                visible(name),
                data_pick=key,
                tabindex=0 if key == query else -1,
                **look,
            )
        )
    return tag("div", "lit", *tokens)


def _prediction(seen: Attention, query: int) -> Markup:
    rows = []
    for rank, token in enumerate(seen.predicted[query, :PREDICTIONS]):
        name, probability = visible(seen.source.tokenizer.labels([token])[0]), seen.probabilities[query, rank]
        rows += [tag("b", "", name), markup.progress_bar(probability), tag("small", "", f"{probability:.0%}")]
    return tag("div", "prediction", *rows)
