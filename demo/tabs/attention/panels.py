"""The words around a heatmap. The grid of heads and the lit text are in nanogpt/views/heads.py."""

from markupsafe import Markup

from demo.tabs.attention.scene import Scene
from demo.widgets.model_menu import model_notes
from demo.widgets.tab import Page
from nanogpt.attention import Head
from nanogpt.figures.labels import visible
from nanogpt.views import markup
from nanogpt.views.heads import HeadsView, reading
from nanogpt.views.markup import tag


def view_of(page: Page, scene: Scene) -> HeadsView:
    return HeadsView(
        scene.whole, scene.seen, scene.loaded.head_labels, scene.focus.silenced, page.visitor.language
    )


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
    return markup.join([reading(view_of(page, scene), scene.focus.head, scene.query), explanation])
