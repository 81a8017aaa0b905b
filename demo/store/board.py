"""The teacher's view of the class: each student's runs, and how they rank."""

import csv
import io
import math
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from demo.server.classroom import Student, leave
from demo.server.visitors import Visitor
from demo.store import library
from demo.store.entries import Entry
from nanogpt.runs.events import Failed, Finished, History
from nanogpt.runs.folder import RunRecord
from nanogpt.support.errors import UserError

COLUMNS = [
    "student",
    "model",
    "state",
    "rank",
    "loss",
    "accuracy",
    "text",
    "contest",
    "made",
    "steps",
    "seconds",
]
SETTINGS = ["n_layer", "n_head", "n_embd", "block_size", "position", "batch_size", "learning_rate", "seed"]
# Where a spreadsheet may see the start of a formula. In some countries it splits cells at semicolons.
FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-+=@－＋＝＠])""")


@dataclass
class Line:
    """A student, with one of their runs if they have any."""

    student: Student
    entry: Entry | None
    record: RunRecord | None
    history: History
    state: str  # the key of a word
    rank: int | None = None

    @property
    def contest(self) -> str:
        """Results compare only if the text, its split and any model to start from are the same."""
        if self.record is None:
            return ""
        text = self.record.text
        parts = [
            text.fingerprint[:8],
            text.split,
            "shuffled" if text.shuffled else None,
            self.record.base_id or self.record.init_from,
        ]
        return " ".join(filter(None, parts))

    @property
    def result(self) -> tuple[float | None, float | None]:
        """The loss a character and any accuracy: the kept model's, or while it trains, the latest."""
        ending, evaluations = self.history.ending, self.history.evaluations
        last = ending if isinstance(ending, Finished) else evaluations[-1] if evaluations else None
        if last is None or self.record is None:
            return None, None
        return last.val_loss * self.record.text.tokens_per_character, last.accuracy

    @property
    def badness(self) -> float:
        """As it is shown, so that equal figures have equal ranks. A model that sees the future cheats."""
        loss, accuracy = self.result
        if self.state != "done" or loss is None or not (self.entry and self.entry.causal_mask):
            return math.inf
        return round(loss if accuracy is None else -accuracy, 3)


def latest_lines(teacher: Visitor) -> list[Line]:
    """One for each student, in the order in which they joined."""
    lines = [next(_lines_of(teacher, student)) for student in teacher.students()]
    contests: dict[str, list[float]] = defaultdict(list)
    for line in lines:
        contests[line.contest].append(line.badness)
    for line in lines:
        if math.isfinite(line.badness):
            line.rank = 1 + sum(other < line.badness for other in contests[line.contest])
    return lines


def stop(teacher: Visitor, whose: str) -> None:
    jobs, student = teacher.lab.jobs, teacher.student(whose)
    job = jobs.job_of(student.folder)
    for run in job.runs if job else []:
        if run.folder.parent == student.folder:  # and not a trial, which others may share
            jobs.failures[run.folder] = UserError("stopped_by_teacher")
    jobs.cancel(student.folder)


def remove(teacher: Visitor, whose: str) -> None:
    """From the board. Their work stays theirs, and they may join again."""
    leave(teacher.student(whose).folder)


def as_csv(teacher: Visitor) -> bytes:
    """Every run of every student. The BOM is for Excel, which would garble Chinese names without it."""
    file = io.StringIO()
    writer = csv.DictWriter(file, COLUMNS + SETTINGS + ["sample"], extrasaction="ignore")
    writer.writeheader()
    for latest in latest_lines(teacher):
        _, *earlier = _lines_of(teacher, latest.student)
        for line in (latest, *earlier):
            cells = _cells(line).items()
            writer.writerow({name: FORMULA.sub("'", c) if isinstance(c, str) else c for name, c in cells})
    return file.getvalue().encode("utf-8-sig", errors="replace")


def _lines_of(teacher: Visitor, student: Student) -> Iterator[Line]:
    """The run that is in the queue first, and then the newest. There is always one line."""
    job = teacher.lab.jobs.job_of(student.folder)
    runs = [(entry, entry.run) for entry in library.entries_of(student) if entry.run]
    runs.sort(key=lambda pair: not (job and job.has(pair[1])))
    if job and not (runs and job.has(runs[0][1])) and job.runs:
        yield Line(student, None, None, History(), "experimenting")
    elif not runs:
        yield Line(student, None, None, History(), "idle")
    for entry, run in runs:
        history = run.history()
        queued = ("training" if job.started else "waiting") if job and job.has(run) else None
        yield Line(student, entry, run.record, history, queued or _state_after(entry, history))


def _state_after(entry: Entry, history: History) -> str:
    ending = history.ending
    if entry.uploaded:  # its figures are its own word
        return "uploaded"
    if isinstance(ending, Failed) or (isinstance(ending, Finished) and ending.reason == "diverged"):
        return "failed"
    return "done" if history.finished else "stopped"


def _cells(line: Line) -> dict[str, object]:
    cells: dict[str, object] = {"student": line.student.name, "state": line.state, "rank": line.rank}
    record, history = line.record, line.history
    if record is None:
        return cells
    loss, accuracy = (figure and round(figure, 4) for figure in line.result)
    last = history.progress[-1] if history.progress else None
    return (
        asdict(record.model)
        | asdict(record.training)
        | cells
        | {
            "model": record.name,
            "loss": loss,
            "accuracy": accuracy,
            "text": record.text.name,
            "contest": line.contest,
            "made": None
            if line.state == "uploaded"
            else time.strftime("%Y-%m-%d %H:%M", time.localtime(record.created)),
            "steps": last and last.step,
            "seconds": last and round(last.seconds, 1),
            "sample": history.samples[-1].text if history.samples else None,
        }
    )
