"""One step of learning in slow motion, on a copy of the model."""

import math
from collections.abc import Callable

import numpy as np
import psutil

from demo.tabs.inside.scene import Scene, within
from demo.tabs.inside.stage import Stage, lines_of, render_stage
from demo.widgets.tab import View
from nanogpt.data import get_batch
from nanogpt.figures.labels import token_label
from nanogpt.figures.stacks import Plot, table, vector
from nanogpt.model import GPT
from nanogpt.optim import configure_optimizer
from nanogpt.pairs import IGNORED, Examples
from nanogpt.runs.one_step import OneStep, Update, one_step
from nanogpt.support.errors import UserError
from nanogpt.training import train_loop
from nanogpt.views.diagram import Measure, Part, diagram, parts_of

RATES = (0.00001, 0.00003, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1)
BYTES_A_PARAMETER = 16  # the copy, its gradient, and AdamW's two averages
IN_BLOCK = ("ln_1", "attention", "ln_2", "mlp")


def batch(scene: Scene, step: OneStep) -> Stage:
    say, blank = scene.say, np.zeros(step.x.shape)
    plots = [_cells(scene, say("plot.x"), step.x, blank, 1), _cells(scene, say("plot.y"), step.y, blank, 1)]
    key, cutting = "phase.batch.says", lines_of(get_batch, "x = windows", "y = windows")
    if isinstance(scene.corpus.data, Examples):
        key, cutting = "phase.batch.pairs", lines_of(Examples.windows, "targets = ", "return ")
    code = cutting + lines_of(train_loop, "get_batch(")
    windows, size = step.x.shape
    return Stage(say(key, windows=windows, size=size, text=scene.corpus.name), plots, code)


def losses(scene: Scene, step: OneStep) -> Stage:
    say, each, tokens = scene.say, step.losses_before, scene.config.vocab_size
    most = max(float(np.nanmax(each)), math.log(tokens))
    plots = [_cells(scene, say("plot.target_losses"), step.y, each, most, "<br>{:.1f}", each)]
    code = lines_of(train_loop, "loss = model(") + lines_of(GPT.forward, "F.cross_entropy(")
    working = say("stage.loss.mean", mean=np.nanmean(each), tokens=tokens, guessing=math.log(tokens))
    return Stage(say("phase.losses.says"), plots, code, working)


def gradients(scene: Scene, step: OneStep) -> Stage:
    say, parts, layers = scene.say, parts_of(scene.config), range(scene.config.n_layer)
    sizes = np.array([[_gradient_size(step, parts[name], layer) for name in IN_BLOCK] for layer in layers])
    rows = [say("plot.layer", layer=layer) for layer in layers]
    columns = [say(f"part.{name}") for name in IN_BLOCK]
    texts = [[f"{size:.2g}" for size in row] for row in sizes]
    name, update = _watched(scene, step)
    marked = scene.layer if _part(scene, step).name in IN_BLOCK else None
    plots = [
        table(say("plot.gradient_sizes"), sizes, rows, marked, columns, texts, most=float(sizes.max()) or 1),
        vector(say("plot.gradient_of", name=name), update.gradient),
    ]
    sentence = say("phase.gradients.says", parameters=scene.config.parameters)
    return Stage(sentence, plots, lines_of(train_loop, ".backward()"))


def update(scene: Scene, step: OneStep) -> Stage:
    say, (name, watched) = scene.say, _watched(scene, step)
    change = watched.after - watched.before
    plots = [
        vector(say("plot.weights_of", name=name), watched.before),
        vector(say("plot.gradient"), watched.gradient),
        vector(say("plot.change"), change),
    ]
    code = lines_of(configure_optimizer, '"params": matrices,', '"params": vectors,')
    sentence = say("phase.update.says")
    working = say("phase.update.decays" if watched.decays else "phase.update.stays")
    return Stage(sentence, plots, code + lines_of(train_loop, "optimizer.step()"), working)


def afterwards(scene: Scene, step: OneStep) -> Stage:
    say, before, after = scene.say, step.losses_before, step.losses_after
    was, now = np.exp(-before), np.exp(-after)
    plots = [
        _cells(scene, say("plot.afterwards"), step.y, now - was, None, "<br>{:.0%}<br>→{:.0%}", was, now)
    ]
    means = {"before": np.nanmean(before), "after": np.nanmean(after)}
    outcome = "better" if means["after"] < means["before"] else "worse"
    counts = {"risen": int((after < before).sum()), "count": int((step.y != IGNORED).sum())}
    sentence = say(f"phase.afterwards.{outcome}", **means, **counts)
    return Stage(sentence, plots, lines_of(train_loop, "while step", "step += 1"))


PHASES: dict[str, Callable[[Scene, OneStep], Stage]] = {
    phase.__name__: phase for phase in (batch, losses, gradients, update, afterwards)
}


def current(scene: Scene) -> str:
    return scene.state.phase if scene.state.phase in PHASES else "batch"


def rate_of(scene: Scene) -> float:
    return RATES[within(scene.state.rate, len(RATES))]


def render(scene: Scene) -> View:
    say, phase = scene.say, current(scene)
    label = say("inside.rate", rate=_written(rate_of(scene)))
    yield "rate", {"visible": phase in ("update", "afterwards"), "label": label}
    step = _step_of(scene)
    if phase in ("gradients", "update"):
        measure = _gradient_bars(scene, step) if phase == "gradients" else _decay_marks(scene, step)
        caption, marked = say(f"phase.{phase}.map"), _part(scene, step).stages[0]
        yield (
            "diagram",
            diagram(scene.config, scene.page.visitor.language, caption, measure, scene.layer, marked),
        )
    stage = PHASES[phase](scene, step)
    yield from render_stage(scene.page, say(f"phase.{phase}"), stage, list(PHASES).index(phase), len(PHASES))


def _step_of(scene: Scene) -> OneStep:
    needed, corpus = BYTES_A_PARAMETER * scene.config.parameters, scene.corpus
    scene.page.visitor.lab.limits.check("memory_mb", needed / 1e6)
    if needed > psutil.virtual_memory().total / 2:
        raise UserError("step_too_large", needed=needed / 1e9)
    rate, seed = rate_of(scene), abs(scene.state.batch) % 2**32
    key = "step", corpus.fingerprint, rate, seed
    return scene.loaded.once(key, scene.page.visitor.chore, one_step, scene.model, corpus.data, rate, seed)


def _cells(
    scene: Scene,
    title: str,
    tokens: np.ndarray,
    colours: np.ndarray,
    most: float | None,
    form: str = "",
    *figures: np.ndarray,
) -> Plot:
    """The batch as a table. Under each token stand its `figures`, written in this `form`."""
    texts = []
    for row, window in enumerate(tokens):
        places = np.flatnonzero(window != IGNORED)  # a target that does not count is left blank
        cells = [""] * len(window)
        for place, label in zip(places, scene.loaded.lm.tokenizer.labels(window[places]), strict=True):
            cells[place] = f"<b>{token_label(label)}</b>" + form.format(
                *(each[row, place] for each in figures)
            )
        texts.append(cells)
    return table(
        title, np.nan_to_num(colours), [str(row + 1) for row in range(len(tokens))], texts=texts, most=most
    )


def _updates_in(step: OneStep, part: Part, layer: int) -> dict[str, Update]:
    return {name: update for name, update in step.updates.items() if name.startswith(part.prefix(layer))}


def _gradient_size(step: OneStep, part: Part, layer: int) -> float:
    return math.hypot(*(update.gradient_norm for update in _updates_in(step, part, layer).values()))


def _part(scene: Scene, step: OneStep) -> Part:
    """The one that was clicked on the map, if it has weights of its own."""
    parts = parts_of(scene.config)
    clicked = (part for part in parts.values() if scene.state.stage in part.stages)
    return next((part for part in clicked if _updates_in(step, part, scene.layer)), parts["embedding"])


def _watched(scene: Scene, step: OneStep) -> tuple[str, Update]:
    """The first parameter of that part, named as on the map and as in the code."""
    part = _part(scene, step)
    name, update = next(iter(_updates_in(step, part, scene.layer).items()))
    return f"{scene.say(f'part.{part.name}').lstrip('+ ')} ({name})", update


def _gradient_bars(scene: Scene, step: OneStep) -> Measure:
    parts, layers = parts_of(scene.config).values(), range(scene.config.n_layer)
    largest = max(_gradient_size(step, part, layer) for part in parts for layer in layers) or 1

    def measure(part: Part) -> tuple[float, str] | None:
        size = _gradient_size(step, part, scene.layer)
        return (size / largest, f"{size:.2g}") if _updates_in(step, part, scene.layer) else None

    return measure


def _decay_marks(scene: Scene, step: OneStep) -> Measure:
    def measure(part: Part) -> tuple[float, str] | None:
        updates = _updates_in(step, part, scene.layer).values()
        decays = any(update.decays for update in updates)
        return (float(decays), scene.say("part.decays" if decays else "part.stays")) if updates else None

    return measure


def _written(rate: float) -> str:
    return np.format_float_positional(rate, trim="-")
