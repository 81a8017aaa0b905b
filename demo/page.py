"""What every tab is built with: the visitor, their language, and one way to attach a callback."""

import html
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import gradio as gr

from demo.lab import Lab
from demo.visitors import Visitor
from nanogpt.support.errors import UserError, explained
from nanogpt.support.messages import LANGUAGES, catalogue

TABS = ("text", "train", "generate", "attention", "models")

# Fixed labels are translated in the browser. Whatever the server writes goes through Visitor.say.
translations = gr.I18n(
    **{
        language: {f"lab_{k.replace('.', '_')}": v for k, v in catalogue(language).items()}
        for language in LANGUAGES
    }
)


def label(key: str) -> Any:
    assert key in catalogue("en"), key
    return translations(f"lab_{key.replace('.', '_')}")


def labelled(prefix: str, *values: Any) -> list[tuple[Any, Any]]:
    return [(label(f"{prefix}.{value}"), value) for value in values]


class Page:
    tabs: gr.Tabs
    tab: dict[str, gr.Tab]

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.identity = gr.Textbox(visible=False, elem_id="identity")
        # The browser changes one of these to have that tab drawn: on arrival, and in a new language.
        self.redraw = {tab: _counter() for tab in TABS}
        self.sent = gr.State({})  # a text on its way from one tab to another, by the name of that tab
        self.download = gr.File(visible=False, elem_id="download")
        self.language = gr.Radio(
            [(name, code) for code, name in LANGUAGES.items()],
            value="en",
            label=label("language"),
            show_label=False,
            container=False,
            elem_id="language",
            elem_classes="segments",
            render=False,
        )

    def on(
        self,
        triggers: Any,
        callback: Callable[..., Any],
        inputs: Sequence[Any] = (),
        outputs: Sequence[Any] = (),
        *,
        name: str,
        slow: Any = None,
        **options: Any,
    ) -> Any:
        """Call `callback(visitor, *inputs)`. Every endpoint is made here, so each one checks who asks.

        `slow` is the component that shows progress, for work that may take over a second.
        """

        def once(identity: str | None, language: str, event: gr.EventData, *values: Any) -> Any:
            if identity is None:  # Gradio selects the first tab before the browser has said who it is
                return gr.skip()
            with _as_toast(language):
                extra = {"event": event} if wants_event else {}
                return callback(Visitor(self.lab, identity, language), *values, **extra)

        def streaming(identity: str, language: str, *values: Any) -> Iterator[Any]:
            with _as_toast(language):
                yield from callback(Visitor(self.lab, identity, language), *values)

        wants_event = "event" in inspect.signature(callback).parameters
        streams = inspect.isgeneratorfunction(callback)
        listen = _any_of(triggers) if isinstance(triggers, list) else triggers
        return listen(
            streaming if streams else once,
            [self.identity, self.language, *inputs],
            list(outputs),
            api_name=name,
            api_visibility="undocumented",
            concurrency_limit=None,
            # Gradio's queue adds up to 100 ms: nothing for a button, but too much for a slider.
            queue=streams or slow is not None or options.get("trigger_mode") == "once",
            show_progress="hidden" if slow is None else "full",
            # Even a hidden progress tracker runs a timer on every frame, so it goes to an absent component.
            show_progress_on=self.identity if slow is None else slow,
            **{"trigger_mode": "always_last", **options},
        )

    def shown(self, tab: str) -> list[Any]:
        """The events on which a tab has to be drawn again."""
        return [self.tab[tab].select, self.redraw[tab].change]

    def theory(self, tab: str) -> None:
        with gr.Accordion(label("theory"), open=False):
            gr.Markdown(label(f"theory.{tab}"), latex_delimiters=[])

    def link(self, tab: str, loud: bool = False) -> None:
        button = gr.Button(
            label(f"next.{tab}"),
            variant="primary" if loud else "secondary",
            size="lg" if loud else "md",
            elem_classes="onward",
        )
        self.go_after(button.click, tab)

    def go_after(self, trigger: Any, tab: str) -> None:
        trigger(lambda: gr.Tabs(selected=tab), None, self.tabs, queue=False, api_visibility="private")

    def reveal_after(self, trigger: Any, elem_id: str) -> None:
        trigger(None, js=f"() => {{ lab.reveal('{elem_id}') }}")

    def save_after(self, event: Any) -> None:
        """Have the browser save the file that a callback has put in `self.download`."""
        event.success(None, self.download, js="(file) => lab.save(file.url, file.orig_name)")


def _counter() -> gr.Number:
    # Hidden by CSS: a component that Gradio itself hides is not on the page, and reports no change.
    return gr.Number(0, container=False, elem_classes="counter")


def _any_of(triggers: list[Any]) -> Callable[..., Any]:
    """Like gr.on, which cannot wait for the end of another event: those count up a number instead."""
    direct = [trigger for trigger in triggers if not isinstance(trigger, partial)]
    if len(direct) < len(triggers):
        counter = _counter()
        for trigger in triggers:
            if isinstance(trigger, partial):
                trigger(None, counter, counter, js="(count) => count + 1")
        direct.append(counter.change)
    return partial(gr.on, direct)


@contextmanager
def _as_toast(language: str) -> Iterator[None]:
    try:
        with explained():
            yield
    except UserError as error:
        language = language if language in LANGUAGES else "en"
        title = catalogue(language)["error.title"]
        raise gr.Error(html.escape(error.message(language)), title=title, print_exception=False) from None
