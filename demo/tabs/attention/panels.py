"""The markup around a heatmap: the grid of heads, the text lit up, and the prediction."""

from markupsafe import Markup

from demo.tabs.attention.scene import Scene
from demo.widgets import markup
from demo.widgets.markup import tag
from demo.widgets.model_menu import model_notes
from demo.widgets.tab import Page
from nanogpt.attention import Attention, Head
from nanogpt.figures.heatmaps import thumbnail
from nanogpt.figures.labels import visible
from nanogpt.tokenizer import Tokenizer

PREDICTIONS = 5
WIDE_GRID = 6  # heads; with more, a head's kind is only its first letter


def full_name(page: Page, scene: Scene) -> str:
    """The model, with whatever makes it differ from the trained one."""
    parts = [scene.name]
    if scene.step is not None:
        parts.append(page.say("attention.at_step", step=scene.step))
    if scene.focus.silenced:
        heads = "; ".join(
            page.say("attention.head", layer=layer, head=head) for layer, head in scene.focus.silenced
        )
        parts.append(page.say("attention.heads_off", heads=heads))
    return " · ".join(parts)


def head_name(page: Page, scene: Scene, head: Head) -> str:
    name, found = page.say("attention.head", layer=head[0], head=head[1]), scene.loaded.head_labels.get(head)
    if head in scene.focus.silenced:
        return f"{name} · {page.say('head.off')}"
    if found is None:
        return name
    return page.say("attention.named", head=name, kind=page.say(f"head.{found.kind}"), score=found.score)


def head_grid(page: Page, scene: Scene) -> Markup:
    layers, heads = scene.seen.weights.shape[:2]
    cells = [tag("small", "", ""), *(tag("small", "", head) for head in range(heads))]
    initials: dict[str, str] = {}
    for layer in range(layers):
        cells.append(tag("small", "", layer))
        for head in range(heads):
            found, off = scene.loaded.head_labels.get((layer, head)), (layer, head) in scene.focus.silenced
            word = page.say("head.off") if off else page.say(f"head.{found.kind}.short") if found else ""
            if word and heads > WIDE_GRID:
                initials[word[0]], word = word, word[0]
            name = head_name(page, scene, (layer, head))
            picture = tag("img", "", src=thumbnail(scene.seen.weights[layer, head]), alt="")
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
    return markup.join([markup.hint(page.say("attention.grid")), markup.hint(key) if key else None, grid])


def chosen_mark(head: Head) -> Markup:
    """Outlines a head in the grid, so that choosing one need not draw all of the pictures again."""
    selector = f'.heads [data-pick="{head[0]:d}.{head[1]:d}"]'
    return Markup(f"<style>{selector} {{ outline: 3px solid var(--lab-mark); }}</style>")


def caption(page: Page, scene: Scene, view: str) -> Markup:
    seen, notes = scene.seen, []
    if seen.unknown:
        notes.append(page.say("note.unknown", characters=visible(seen.unknown)))
    if seen.skipped:
        key = "attention.cropped" if scene.cropped else "attention.window"
        notes.append(page.say(key, shown=len(seen.tokens), skipped=seen.skipped))
    notes += model_notes(page, scene.loaded.config)
    if view == "time" and scene.step is None:
        notes.append(page.say("attention.no_snapshots"))
    how = markup.hint(page.say("attention.how_to_read_steps" if view == "steps" else "attention.how_to_read"))
    return tag("div", f"view-{view}", *map(markup.notice, notes), how)


def side(page: Page, scene: Scene) -> Markup:
    if scene.step is not None:
        heading = markup.heading(page.say("attention.writes_at", step=scene.step))
        return heading + markup.writing(scene.loaded.sample_text(scene.question))
    found = scene.loaded.head_labels.get(scene.focus.head)
    explanation = markup.hint(page.say(f"head.{found.kind}.help")) if found else None
    return markup.join([reading(page, scene, scene.query), explanation])


def reading(page: Page, scene: Scene, query: int) -> Markup:
    """What one token looked at, and what it predicts."""
    token = visible(scene.seen.labels[query])

    def outcome(attention: Attention, title: str | None = None) -> Markup:
        loss = (
            None if attention.loss is None else markup.hint(page.say("attention.loss", loss=attention.loss))
        )
        prediction = _prediction(scene.loaded.lm.tokenizer, attention, query)
        return tag("div", "", title and tag("small", "", page.say(title)), prediction, loss)

    outcomes = [outcome(scene.seen)]
    if scene.focus.silenced:
        outcomes = [outcome(scene.whole, "attention.all_on"), outcome(scene.seen, "attention.some_off")]
    return markup.join(
        [
            markup.heading(page.say("attention.looked_at", token=token)),
            _lit_text(scene.seen, scene.focus.head, query),
            markup.hint(page.say("attention.pick_token")),
            markup.heading(page.say("attention.predicts", token=token)),
            tag("div", "cards", *outcomes),
        ]
    )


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


def _prediction(tokenizer: Tokenizer, seen: Attention, query: int) -> Markup:
    rows = []
    for rank, token in enumerate(seen.predicted[query, :PREDICTIONS]):
        name, probability = visible(tokenizer.labels([token])[0]), seen.probabilities[query, rank]
        rows += [tag("b", "", name), markup.progress_bar(probability), tag("small", "", f"{probability:.0%}")]
    return tag("div", "prediction", *rows)
