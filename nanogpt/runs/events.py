"""What training reports as it goes, and the history that the reports add up to."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from nanogpt.support.files import MALFORMED, adapter

Reason = Literal["completed", "memorising", "diverged", "stopped"]


@dataclass(frozen=True)
class Event:
    """Something that happened in a run."""

    step: int  # how many updates the weights have had
    seconds: float  # on the training clock

    def to_json(self) -> str:
        return json.dumps({"event": type(self).__name__.lower(), **asdict(self)})


@dataclass(frozen=True)
class Started(Event):
    """A sitting has begun: the first, or one after resuming."""

    run: str
    parameters: int
    device: str


@dataclass(frozen=True)
class Progress(Event):
    """How training is going."""

    train_loss: float  # the mean since the last report
    learning_rate: float
    tokens_per_second: float
    seconds_left: float
    fraction: float


@dataclass(frozen=True)
class Evaluated(Event):
    """A point of the validation curve."""

    val_loss: float  # on a fixed sample of the validation split
    # Where questions have right answers: the share that it gets right, of unseen and of training questions.
    accuracy: float | None = None
    train_accuracy: float | None = None


@dataclass(frozen=True)
class Sampled(Event):
    """What the model of this step writes."""

    text: str


@dataclass(frozen=True)
class Finished(Event):
    """A sitting has ended."""

    steps: int
    reason: Reason
    best_step: int  # of the model that is kept
    val_loss: float  # the kept model's
    val_loss_per_character: float
    verdict: str | None = None  # see verdicts.py
    accuracy: float | None = None  # the kept model's, as in Evaluated
    train_accuracy: float | None = None


@dataclass(frozen=True)
class Failed(Event):
    """Only in a run's log: `train` raises the error itself."""

    error: str
    values: dict[str, Any]


_KINDS = {kind.__name__.lower(): kind for kind in Event.__subclasses__()}


def parse_event(line: bytes) -> Event | None:
    """None for a line that a crash cut short, or that is damaged."""
    try:
        record = json.loads(line)
        return adapter(_KINDS[record["event"]]).validate_python(record)
    except MALFORMED:
        return None


@dataclass
class History:
    """A run's events, by kind."""

    progress: list[Progress] = field(default_factory=list)
    evaluations: list[Evaluated] = field(default_factory=list)
    samples: list[Sampled] = field(default_factory=list)
    ending: Finished | Failed | None = None

    def add(self, event: Event | None) -> None:
        if isinstance(event, Started):
            # A run that was killed resumes from its last save and does the steps after it again.
            self.progress = [old for old in self.progress if old.step <= event.step]
            last = event.step or -1  # from step 0, even the first evaluation is made again
            self.evaluations = [old for old in self.evaluations if old.step <= last]
            self.samples = [old for old in self.samples if old.step <= last]
            self.ending = None
        elif isinstance(event, Progress):
            self.progress.append(event)
        elif isinstance(event, Evaluated):
            self.evaluations.append(event)
        elif isinstance(event, Sampled):
            self.samples.append(event)
        elif isinstance(event, Finished | Failed):
            self.ending = event

    @property
    def finished(self) -> bool:
        """True once there is nothing left to resume."""
        return isinstance(self.ending, Finished) and self.ending.reason != "stopped"
