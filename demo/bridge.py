"""The page's two endpoints. `act` applies one action and renders; `follow` goes on rendering what moves.

static/bridge.js is the other end. It sends one request at a time, each with the tab's whole state.
"""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, get_type_hints

import gradio as gr
from plotly.io.json import to_json_plotly
from pydantic import ValidationError

from demo import links
from demo.lesson import panel
from demo.server.lab import Lab
from demo.server.visitors import Visitor
from demo.store import library, texts
from demo.widgets.form import Action, Form
from demo.widgets.masthead import masthead
from demo.widgets.tab import Chosen, Page, Tab, TabState
from nanogpt.support.errors import UserError, explained
from nanogpt.support.files import adapter
from nanogpt.support.messages import LANGUAGES
from nanogpt.views.markup import tag

MOST_PAGES = 5000  # whose latest request is known
# These end a render as a refusal does, but only say what comes next.
NO_MISTAKE = ("fetching", "not_downloaded", "nothing_typed")


@dataclass
class Request:
    """What the browser sends."""

    page: str  # a random name, for as long as the page is loaded
    number: int  # counts that page's requests
    identity: str
    language: str
    tab: str
    key: str = ""  # the teacher's
    state: dict[str, Any] = field(default_factory=dict)
    chosen: Chosen | None = None
    bookmark: panel.Bookmark = field(default_factory=panel.Bookmark)
    action: str | None = None
    value: Any = None
    link: dict[str, str] | None = None  # the address's query, on arriving by a link


class Bridge:
    """Every request passes through here, so each one checks who asks, and no refusal goes unseen."""

    def __init__(self, lab: Lab, tabs: list[Tab[Any]], forms: dict[str, Form]) -> None:
        self.lab, self.forms = lab, forms
        self.tabs = {tab.name: tab for tab in tabs}
        self.latest: dict[str, int] = {}  # by page

    def act(self, event: gr.EventData) -> str:
        request, page, tab, state = self._open(event)
        self.latest[request.page] = max(request.number, self.latest.pop(request.page, 0))
        if len(self.latest) > MOST_PAGES:
            self.latest.pop(next(iter(self.latest)), None)
        if request.link:
            links.follow(request.link, page, tab, state)
        if request.action in {part.calls for part in self.forms[tab.name].parts.values()} - {None}:
            with self._refusals(request, state):
                _call(getattr(tab, str(request.action)), page, state, request.value)
        return self._reply(request, page, tab, state)

    def follow(self, event: gr.EventData) -> Iterator[str]:
        """The generator callback behind the live curves and the writing. Any later request ends it."""
        request, page, tab, state = self._open(event)
        page.following, page.again_in = True, float(request.value)
        if self._is_overtaken(request):
            return
        with self._refusals(request, state):
            for _ in tab.follow(page, state):
                if self._is_overtaken(request):
                    return
                reply = self._reply(request, page, tab, state)
                if page.again_in is None:
                    break
                yield reply
        page.following = False  # the last word is a whole render
        yield self._reply(request, page, tab, state)

    def _is_overtaken(self, request: Request) -> bool:
        return self.latest.get(request.page, 0) > request.number

    def _open(self, event: gr.EventData) -> tuple[Request, Page, Tab[Any], TabState]:
        try:
            request = adapter(Request).validate_python(event.request)
            visitor = Visitor(self.lab, request.identity, request.language, request.key)
            tab = self.tabs[request.tab]
        except (ValueError, KeyError) as error:  # our own page sends nothing of the kind
            raise gr.Error(str(UserError("no_identity")), print_exception=False) from error
        chosen = request.chosen or _last_chosen(visitor)
        if chosen.by_default:
            chosen.model = tab.default_model
        return request, Page(visitor, chosen), tab, _state_from(tab.state_type, request.state)

    @contextmanager
    def _refusals(self, request: Request, state: TabState) -> Iterator[None]:
        try:
            with _as_user_error():
                yield
        except UserError as error:
            visitors = {language: Visitor(self.lab, request.identity, language) for language in LANGUAGES}
            state.refusal = {language: visitor.explain(error) for language, visitor in visitors.items()}

    def _reply(self, request: Request, page: Page, tab: Tab[Any], state: TabState) -> str:
        form, language, fields = self.forms[tab.name], page.visitor.language, asdict(state)
        view = {} if page.following else _blank_view(form, fields, language)

        refusals, page.again_in = {state.refusal.get(language): "refusal"}, None
        try:
            with _as_user_error():
                for name, shown in tab.render(page, state):
                    is_control = form.parts[name].kind == "control"
                    view[name] = view.get(name, {}) | shown if is_control else shown
        except UserError as error:
            refusals[page.visitor.explain(error)] = "refusal calm" if error.key in NO_MISTAKE else "refusal"
        alerts = [tag("p", style, words, role="alert") for words, style in refusals.items() if words]
        view["refusal"] = "".join(alerts)

        frame: dict[str, Any] = {f"tab-{name}": {"label": page.say(f"tab.{name}")} for name in self.tabs}
        frame["language"] = {"value": language, "label": page.say("language")}
        frame["masthead"] = masthead(page.visitor)
        frame["lesson"] = panel.render(request.bookmark, language)
        reply = {
            "number": request.number,
            "state": fields,
            "chosen": asdict(page.chosen),
            "view": frame | {form.id_of(name): shown for name, shown in view.items()},
            "again_in": page.again_in,
            "going": page.going,
            "download": page.download,
            "signs_out": page.signs_out,
            "reveal": page.reveal and form.id_of(page.reveal),
            "link": links.to(page, tab, state),
        }
        return to_json_plotly(reply)


def _last_chosen(visitor: Visitor) -> Chosen:
    model = library.last_chosen(visitor)
    return Chosen(texts.last_chosen(visitor), model or "", visitor.recall("run"), by_default=not model)


def _state_from(kind: type[TabState], stored: dict[str, Any]) -> TabState:
    """A browser may hold the state of an earlier version. Only the fields that no longer fit are dropped."""
    try:
        return adapter(kind).validate_python(stored)
    except ValidationError as error:
        misfits = {problem["loc"][0] for problem in error.errors()}
        return adapter(kind).validate_python({name: stored[name] for name in stored.keys() - misfits})


def _blank_view(form: Form, fields: dict[str, Any], language: str) -> dict[str, Any]:
    """What a render starts from: empty surfaces, and controls with their labels and the state's values."""
    view: dict[str, Any] = {}
    for name, part in form.parts.items():
        view[name] = part.labels(language) if part.kind == "control" else ""
        if part.edits:
            value = fields.get(part.edits)  # a field inside a field is left to the render
            view[name]["open" if isinstance(part.component, gr.Accordion) else "value"] = value
    return view


def _call(action: Action, page: Page, state: TabState, value: Any) -> None:
    """An action that takes a value gets it as the type that it declares."""
    kind = get_type_hints(action).get("value")
    if kind is None:
        action(page, state)
    else:
        action(page, state, adapter(kind).validate_python(value))


@contextmanager
def _as_user_error() -> Iterator[None]:
    """Even a fault of ours is said in place, and leaves the page usable."""
    try:
        with explained():
            yield
    except UserError:
        raise
    except Exception as error:
        traceback.print_exc()
        raise UserError("page_failed", kind=type(error).__name__) from error
