"""The markup around a heatmap: the grid of heads, the text lit up, and the prediction."""

from collections.abc import Collection, Mapping

from demo import markup
from demo.charts.heatmaps import thumbnail
from demo.markup import Markup, tag
from demo.visitors import Visitor
from nanogpt.attention import Attention, HeadLabel
from nanogpt.tokenizer import Tokenizer

Head = tuple[int, int]  # layer, head
PREDICTIONS = 5


def head_grid(
    visitor: Visitor, seen: Attention, labels: Mapping[Head, HeadLabel], silenced: Collection[Head] = ()
) -> Markup:
    layers, heads = seen.weights.shape[:2]
    cells = [tag("small", "", "")] + [tag("small", "", head) for head in range(heads)]
    for layer in range(layers):
        cells.append(tag("small", "", layer))
        for head in range(heads):
            found = labels.get((layer, head))
            word = "head.off" if (layer, head) in silenced else f"head.{found.kind}.short" if found else None
            caption = visitor.say(word)[: None if heads <= 6 else 1] if word else "\xa0"
            name = head_name(visitor, (layer, head), found)
            picture = tag("img", "", src=thumbnail(seen.weights[layer, head]), alt="")
            style = "off" if (layer, head) in silenced else ""
            cells.append(
                tag(
                    "button",
                    style,
                    picture,
                    tag("small", "", caption),
                    data_pick=f"{layer}.{head}",
                    title=name,
                    aria_label=name,
                    tabindex=-1 if layer or head else 0,  # arrows reach the others
                )
            )
    grid = tag("div", "heads", *cells, style=f"grid-template-columns:auto repeat({heads},minmax(0,72px))")
    return markup.join([markup.hint(visitor.say("attention.grid")), grid])


def head_name(visitor: Visitor, head: Head, found: HeadLabel | None) -> str:
    name = visitor.say("attention.head", layer=head[0], head=head[1])
    if found is None:
        return name
    return visitor.say(
        "attention.named", head=name, kind=visitor.say(f"head.{found.kind}"), score=found.score
    )


def chosen_mark(head: Head) -> Markup:
    """Outlines a head in the grid, so that choosing one need not send all of the pictures again."""
    selector = f'.heads [data-pick="{head[0]:d}.{head[1]:d}"]'
    return Markup(f"<style>{selector} {{ outline: 3px solid var(--lab-mark); }}</style>")


def lit_text(seen: Attention, head: Head, query: int) -> Markup:
    weights = seen.weights[head][query]
    tokens = []
    for key, name in enumerate(seen.labels):
        role = "query" if key == query else "future" if key > query and seen.causal_mask else ""
        style = f"--weight:{weights[key]:.3f}"
        strong = " strong" if weights[key] > 0.5 else ""
        tokens.append(
            tag(
                "button",
                role + strong,
                markup.visible(name),
                data_pick=key,
                style=style,
                tabindex=0 if key == query else -1,
                title=f"{weights[key]:.1%}",
            )
        )
    return tag("div", "lit", *tokens)


def prediction(tokenizer: Tokenizer, seen: Attention, query: int) -> Markup:
    rows = []
    for token, probability in list(zip(seen.predicted[query], seen.probabilities[query], strict=True))[
        :PREDICTIONS
    ]:
        name = markup.visible(tokenizer.labels([token])[0])
        rows += [tag("b", "", name), markup.progress_bar(probability), tag("small", "", f"{probability:.0%}")]
    return tag("div", "prediction", *rows)


def reading(
    visitor: Visitor, tokenizer: Tokenizer, whole: Attention, seen: Attention, head: Head, query: int
) -> Markup:
    """What one token looked at and what it predicts. `whole` is the same text with no head switched off."""
    say, token = visitor.say, markup.visible(seen.labels[query])

    def outcome(title: str | None, attention: Attention) -> Markup:
        loss = None if attention.loss is None else markup.hint(say("attention.loss", loss=attention.loss))
        return tag(
            "div", "", title and tag("small", "", say(title)), prediction(tokenizer, attention, query), loss
        )

    outcomes = (
        [outcome(None, seen)]
        if seen is whole
        else [outcome("attention.all_on", whole), outcome("attention.some_off", seen)]
    )
    return markup.join(
        [
            markup.heading(say("attention.looked_at", token=token)),
            lit_text(seen, head, query),
            markup.hint(say("attention.pick_token")),
            markup.heading(say("attention.predicts", token=token)),
            tag("div", "cards", *outcomes),
        ]
    )
