"""The Class tab's state, actions and render."""

import time
from dataclasses import dataclass

import gradio as gr
from markupsafe import Markup

from demo.server import classroom
from demo.server.lab import Lab
from demo.store import board, downloads, handouts, library, texts
from demo.tabs.classroom import standings
from demo.widgets.form import Form
from demo.widgets.tab import Page, Tab, TabState, View, menu_of
from nanogpt.views import markup
from nanogpt.views.markup import tag

STUDENTS_PARTS = ("student", "join", "leave")
TEACHERS_PARTS = ("handout", "hand_out", "save", "sign_out")


@dataclass
class State(TabState):
    """What is typed and chosen on the Class tab."""

    student: str | None = None  # until one is typed, the name that was given
    handout: str | None = None  # `text:id` or `model:id`
    contest: str | None = None
    removing: str | None = None  # the student that the teacher is being asked about


class ClassTab(Tab[State]):
    """Hiding a control protects nothing: demo.store checks for the teacher in all that is theirs."""

    name = "class"
    state_type = State

    def is_offered(self, lab: Lab) -> bool:
        return lab.classroom is not None

    def build(self, form: Form, lab: Lab) -> None:
        with gr.Row(elem_classes="workbench"):
            with gr.Column(elem_classes="controls"):
                form.panel("terms")
                form.textbox(
                    "student",
                    "class.name",
                    max_lines=1,
                    max_length=classroom.LONGEST_NAME,
                    elem_classes="submits",
                )
                form.button(self.join, "class.join", variant="primary", elem_classes="submit")
                form.button(self.leave, "class.leave", size="sm", elem_classes="quiet")
                form.menu("handout", "class.handout")
                form.button(self.hand_out, "class.hand_out", variant="primary")
                form.panel("given", self.take_back)
                form.button(self.save, "class.save")
                form.button(self.sign_out, "class.sign_out", size="sm", elem_classes="quiet")
            with gr.Column(elem_classes="results"):
                form.panel("refusal")
                form.panel("question", self.remove)
                form.panel("counts")
                form.chart("curves")
                form.panel("board", self.pick)
                form.panel("handed", self.use)

    def join(self, page: Page, state: State) -> None:
        classroom.join(page.visitor.folder, _name(page, state))
        state.student = None

    def leave(self, page: Page, state: State) -> None:
        classroom.leave(page.visitor.folder)

    def use(self, page: Page, state: State, value: str) -> None:
        kind, _, handed_id = value.partition(":")
        if kind == "text":
            self.choose_text(page, state, handed_id)
            page.go("text")
        else:
            page.choose(model=library.find(page.visitor, handed_id).id)
            page.go("generate")

    def hand_out(self, page: Page, state: State) -> None:
        kind, _, own_id = _handout(page, state).partition(":")
        (handouts.hand_out_text if kind == "text" else handouts.hand_out_model)(page.visitor, own_id)

    def take_back(self, page: Page, state: State, value: str) -> None:
        kind, _, handed_id = value.partition(":")
        handouts.take_back(page.visitor, kind, handed_id)

    def pick(self, page: Page, state: State, value: str) -> None:
        """A click on the board: `verb:target`."""
        verb, _, target = value.partition(":")
        match verb:
            case "open":
                entry = library.find(page.visitor, target)
                page.choose(model=entry.id, run=entry.id)
                page.go("generate" if entry.ready else "train")
            case "stop":
                board.stop(page.visitor, target)
            case "remove":
                state.removing, page.reveal = target, "question"
            case "curves":
                state.contest, page.reveal = target, "counts"

    def remove(self, page: Page, state: State, value: bool) -> None:
        whose, state.removing = state.removing, None
        if value and whose:
            board.remove(page.visitor, whose)

    def save(self, page: Page, state: State) -> None:
        name = time.strftime("class-%Y-%m-%d")
        page.download = downloads.offer(page.visitor, name, ".csv", board.as_csv(page.visitor))

    def sign_out(self, page: Page, state: State) -> None:
        page.signs_out = True
        page.visitor.is_teacher = page.visitor.claims_to_teach = False

    def render(self, page: Page, state: State) -> View:
        is_teacher = page.visitor.is_teacher
        for name in STUDENTS_PARTS + TEACHERS_PARTS:
            yield name, {"visible": is_teacher == (name in TEACHERS_PARTS)}
        yield from (_for_teacher if is_teacher else _for_student)(page, state)
        page.again_in = 1.5 if is_teacher else 2.0


def _for_student(page: Page, state: State) -> View:
    student = classroom.student_in(page.visitor.folder)
    standing = page.say("class.you_are", name=student.name) if student else page.say("class.invitation")
    wrong = markup.notice(page.say("class.wrong_key")) if page.visitor.claims_to_teach else None
    yield (
        "terms",
        markup.join([wrong, markup.heading(standing), tag("p", "sentence", page.say("class.terms"))]),
    )
    yield "student", {"value": _name(page, state)}
    yield "join", {"value": page.say("class.rename" if student else "class.join")}
    yield "leave", {"visible": student is not None}
    yield "handed", _handed_out(page, "class.use") or markup.hint(page.say("class.nothing_handed"))


def _for_teacher(page: Page, state: State) -> View:
    if not page.following:
        yield "handout", menu_of(page, _offered(page), _handout(page, state))
    yield "given", _handed_out(page, "class.take_back") or markup.hint(page.say("class.how_to_hand_out"))
    for student in page.visitor.students():
        if student.folder.name == state.removing:
            words = [
                page.say("class.question", name=student.name),
                page.say("class.remove"),
                page.say("class.keep"),
            ]
            yield "question", markup.yes_or_no(*words)
    yield from standings.render(page, state.contest)


def _name(page: Page, state: State) -> str:
    student = classroom.student_in(page.visitor.folder)
    return state.student if state.student is not None else student.name if student else ""


def _offered(page: Page) -> dict[str, str]:
    """What the teacher could hand out: their own models, and any text."""
    visitor = page.visitor
    models = library.titles(
        visitor, [entry for entry in library.entries(visitor) if entry.own and entry.ready]
    )
    titles = {key: title for key, title in texts.titles(visitor).items() if not key.startswith("class/")}
    return _labelled(page, "model", models) | _labelled(page, "text", titles)


def _handout(page: Page, state: State) -> str:
    offered = _offered(page)
    return state.handout or next(each for each in (f"text:{page.chosen.text}", *offered) if each in offered)


def _labelled(page: Page, kind: str, titles: dict[str, str]) -> dict[str, str]:
    return {f"{kind}:{key}": page.say(f"class.a_{kind}", name=title) for key, title in titles.items()}


def _handed_out(page: Page, verb: str) -> Markup | None:
    models = library.titles(page.visitor, library.handed_out(page.visitor))
    handed = _labelled(page, "text", texts.handed_out(page.visitor)) | _labelled(page, "model", models)
    items = [
        tag("li", "", tag("span", "", title), tag("button", "link", page.say(verb), data_pick=key))
        for key, title in handed.items()
    ]
    return markup.heading(page.say("class.handed_out")) + tag("ul", "handouts", *items) if items else None
