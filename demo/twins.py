"""Why the mask? Two models trained alike, except that one may see the future."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import gradio as gr

from demo import library, markup, orders, texts
from demo.charts.heatmaps import heatmap
from demo.charts.losses import comparison_chart
from demo.components import chart, panel
from demo.following import Followed, Watcher, stream
from demo.markup import tag
from demo.orders import Order
from demo.page import Page, label
from demo.visitors import Visitor
from nanogpt.analysis.heads import head_scores

TWINS = ("masked", "unmasked")
# By steps, on one text, so that the lesson comes out the same on any machine under any load.
SETTINGS = {"steps": 200, "block_size": 32, "batch_size": 16, "n_layer": 2, "n_embd": 48}
SENTENCE = "To be, or not"


class Twins:
    def __init__(self, page: Page) -> None:
        with gr.Accordion(label("twins.title"), open=False, elem_id="twins") as fold:
            gr.Markdown(label("twins.idea"))
            with gr.Row():
                self.button = gr.Button(label("twins.train"), size="md", scale=0, elem_classes="onward")
                self.stop = gr.Button(label("stop"), size="md", scale=0, visible=False)
            self.status = panel("twins-status")
            with gr.Row():
                with gr.Column(min_width=280):
                    self.curves = chart("twins-curves")
                self.portraits = []
                for twin in TWINS:
                    with gr.Column(min_width=280):
                        title, picture = panel(f"twins-{twin}-title"), chart(f"twins-{twin}")
                        self.portraits.append((title, picture, panel(f"twins-{twin}-writing")))
        page.reveal_after(fold.expand, "twins")
        started = page.on(self.button.click, self.start, name="train_twins", trigger_mode="once")
        page.on(self.stop.click, lambda visitor: visitor.lab.jobs.cancel(visitor.folder), name="stop_twins")
        view = [self.button, self.stop, self.status, self.curves, *chain(*self.portraits)]
        starts = [started.success, fold.expand, page.redraw["attention"].change]
        page.on(
            starts, self.follow, [gr.State(Watcher())], view, name="follow_twins", trigger_mode="multiple"
        )

    def start(self, visitor: Visitor) -> None:
        wanted = [
            Order(
                texts.DEFAULT,
                settings=SETTINGS | {"causal_mask": twin == "masked"},
                name=visitor.say("twins.name"),
            )
            for twin in TWINS
        ]
        runs = orders.place(visitor, *wanted)
        visitor.remember(**{twin: orders.id_of(run) for twin, run in zip(TWINS, runs, strict=True)})

    def follow(self, visitor: Visitor, watcher: Watcher) -> Iterator[dict[Any, Any]]:
        pair = [Followed(visitor, run) for twin in TWINS if (run := orders.remembered_run(visitor, twin))]
        if len(pair) == len(TWINS):
            yield from stream(watcher, pair, lambda: self.view(visitor, pair))
        else:
            yield {self.button: gr.update(interactive=True)}

    def view(self, visitor: Visitor, pair: list[Followed]) -> dict[Any, Any]:
        curves = [
            (visitor.say(f"twins.{twin}"), each.run.record, each.history)
            for twin, each in zip(TWINS, pair, strict=True)
        ]
        unfinished = [each for each in pair if not each.history.finished]
        view = {
            self.button: gr.update(interactive=not pair[0].active),
            self.stop: gr.update(visible=pair[0].active),
            self.status: unfinished[0].status()
            if unfinished
            else tag("p", "verdict", visitor.say("twins.moral")),
            self.curves: comparison_chart(visitor, curves, "step", height=360),
        }
        for twin, each, parts in zip(TWINS, pair, self.portraits, strict=True):
            view.update(
                zip(parts, ("", "", "") if unfinished else _portrait(visitor, twin, each), strict=True)
            )
        return view


def _portrait(visitor: Visitor, twin: str, followed: Followed) -> tuple[str, str, str]:
    """A title, the head that looks hardest at its neighbour, and a sample of the twin's writing."""
    loaded = library.open_model(visitor, library.find(visitor, orders.id_of(followed.run)))
    scores = head_scores(loaded.lm)["previous" if twin == "masked" else "next"]
    layer, head = divmod(int(scores.argmax()), loaded.config.n_head)
    caption = visitor.say(f"twins.{twin}_writes", loss=loaded.lm.info.val_loss)
    sample = loaded.lm.generate(SENTENCE, max_new_tokens=120, seed=0).replace("\n", markup.visible("\n"))
    picture = heatmap(visitor, loaded.attention(SENTENCE), layer, head, side=310)
    return markup.heading(caption), picture, markup.writing(sample)
