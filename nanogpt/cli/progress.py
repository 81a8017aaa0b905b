"""How the command line shows a training run."""

from collections.abc import Iterable

from rich import progress
from rich.console import Console

from nanogpt.cli.terminal import printable, quoted
from nanogpt.runs.events import Evaluated, Event, Finished, Progress, Sampled, Started
from nanogpt.runs.folder import Run
from nanogpt.support.messages import say


def print_json(events: Iterable[Event]) -> Finished | None:
    event = None
    for event in events:
        print(event.to_json(), flush=True)
    return event if isinstance(event, Finished) else None


def ending_lines(ending: Finished, language: str = "en") -> list[str]:
    def said(key: str) -> str:
        return say(key, language, **vars(ending))

    verdict = [said(f"verdict.{ending.verdict}")] if ending.verdict else []
    return [f"{said(f'ending.{ending.reason}')} {said('ending.kept')}", *verdict]


def show_progress(events: Iterable[Event]) -> Finished | None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TextColumn("{task.description}")
    bar = progress.Progress(*columns, console=console, transient=True, auto_refresh=False)
    bar.disable = not console.is_terminal
    task, folder, ending = bar.add_task("", total=1), "", None
    try:
        for event in events:
            if isinstance(event, Started):
                folder = event.run
                console.print(printable(say("cli.started", **vars(event))))
                bar.start()
            elif isinstance(event, Progress):
                bar.update(task, completed=event.fraction, description=say("cli.progress", **vars(event)))
                bar.refresh()
            elif isinstance(event, Evaluated):
                console.print(say("cli.validated" if event.accuracy is None else "cli.marked", **vars(event)))
            elif isinstance(event, Sampled):
                console.print(say("cli.sampled", step=event.step, text=event.text[:60]), style="dim")
            elif isinstance(event, Finished):
                ending = event
    finally:
        if folder:
            bar.stop()
    if ending and ending.reason != "diverged":
        console.print("\n".join(ending_lines(ending)))
        record = Run(folder).record
        key = "cli.resume" if ending.reason == "stopped" else "cli.ask" if record.text.pairs else "cli.next"
        if not record.model_class:  # which no command could build
            console.print(printable(say(key, run=quoted(folder))))
    return ending
