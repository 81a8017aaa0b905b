"""The walk: one token from its id to its loss, a stage at a time. Attention's stages are in heads.py."""

import math
from collections.abc import Callable

import numpy as np

from demo.tabs.inside import heads
from demo.tabs.inside.scene import Scene, within
from demo.tabs.inside.stage import Stage, lines_of, render_stage
from demo.widgets.tab import View
from nanogpt.config import GPTConfig
from nanogpt.figures.labels import plain, token_label, visible
from nanogpt.figures.stacks import Plot, dots, reach_of, surprise, table, token_bars, vector, vectors
from nanogpt.model import GPT, MLP, Block, Transformer
from nanogpt.pairs import IGNORED
from nanogpt.sampling import candidates
from nanogpt.views.markup import tag

ROWS = 9  # of a table that is too long to show
CANDIDATES = 8


def embedding(scene: Scene) -> Stage:
    say, config, token = scene.say, scene.config, scene.trace.tokens[scene.position]
    ids = _around(token, config.vocab_size, ROWS)
    rows = [f"{label}  {each}" for each, label in zip(ids, scene.labels_of(ids), strict=True)]
    values = scene.model.transformer.wte.weight[ids].detach().numpy()
    plots = [
        table(say("plot.wte", rows=config.vocab_size), values, rows, ids.index(token)),
        vector(say("plot.row", row=token), scene.at("wte")),
    ]
    sentence = say("stage.embedding.says", token=scene.token, id=token, width=config.n_embd)
    return Stage(
        sentence,
        plots,
        lines_of(Transformer.__init__, "self.wte =") + lines_of(Transformer.forward, "self.wte("),
    )


def position(scene: Scene) -> Stage:
    say, kind = scene.say, scene.config.position
    places = _around(scene.position, len(scene.trace.tokens), 5)
    parts = {
        say("plot.embedding", token=plain(scene.token)): scene.at("wte"),
        say("plot.position", position=scene.position): scene.at("wpe"),
        say("plot.sum"): scene.at("drop"),
    }
    rows = table(
        say(f"plot.{kind}"), scene.trace["wpe"][places], list(map(str, places)), places.index(scene.position)
    )
    code = lines_of(Transformer.forward, "self.wpe." if kind == "learned" else "self.waves[")
    sentence = say(f"stage.position.{kind}", token=scene.token, position=scene.position)
    return Stage(sentence, [rows, *vectors(parts)], code)


def ln_1(scene: Scene) -> Stage:
    plots = _normed(scene, _stream_before(scene), scene.at("h.*.ln_1"))
    sentence = scene.say("stage.ln_1.later" if scene.layer else "stage.ln_1.says", layer=scene.layer)
    return Stage(sentence, plots, lines_of(Block.forward, "self.ln_1("))


def add_attention(scene: Scene) -> Stage:
    plots = _added(scene, _stream_before(scene), "attn", scene.at("h.*.mid"))
    sentence = scene.say(_residual_words(scene, "stage.add_attention.says"))
    return Stage(sentence, plots, lines_of(Block.forward, "self.attn(", ".mid"))


def ln_2(scene: Scene) -> Stage:
    plots = _normed(scene, scene.at("h.*.mid"), scene.at("h.*.ln_2"))
    return Stage(scene.say("stage.ln_2.says"), plots, lines_of(Block.forward, "self.ln_2("))


def up(scene: Scene) -> Stage:
    say, x, y = scene.say, scene.at("h.*.ln_2"), scene.at("h.*.mlp.c_fc")
    plots = [vector(say("plot.numbers_in", count=len(x)), x), vector(say("plot.neurons", count=len(y)), y)]
    code = lines_of(MLP.__init__, "self.c_fc =") + lines_of(MLP.forward, "self.c_fc(")
    return Stage(say("stage.up.says", width=len(x), neurons=len(y)), plots, code)


def gelu(scene: Scene) -> Stage:
    say, x, y = scene.say, scene.at("h.*.mlp.c_fc"), scene.at("h.*.mlp.gelu")
    plots = [
        vector(say("plot.before_gelu"), x),
        dots(say("plot.gelu"), x, y),
        vector(say("plot.after_gelu"), y, reach_of(x)),  # on the same scale, to show what is silenced
    ]
    sentence = say("stage.gelu.says", firing=int((x > 0).sum()), neurons=len(x), token=scene.token)
    link = tag(
        "button",
        "link",
        say("inside.see_neuron", neuron=scene.striking_neurons()[0]),
        data_pick="favourites:0",
    )
    return Stage(sentence, plots, lines_of(MLP.forward, "self.gelu("), choices=link)


def down(scene: Scene) -> Stage:
    say, x, y = scene.say, scene.at("h.*.mlp.gelu"), scene.at("h.*.mlp")
    plots = [vector(say("plot.neurons", count=len(x)), x), vector(say("plot.mlp"), y)]
    code = lines_of(MLP.__init__, "self.c_proj =") + lines_of(MLP.forward, "self.c_proj(")
    return Stage(say("stage.down.says", width=len(y), neurons=len(x)), plots, code)


def add_mlp(scene: Scene) -> Stage:
    plots = _added(scene, scene.at("h.*.mid"), "mlp", scene.at("h.*"))
    last = scene.layer == scene.config.n_layer - 1
    key = _residual_words(scene, "stage.add_mlp.last" if last else "stage.add_mlp.says")
    sentence = scene.say(key, layer=scene.layer, next=scene.layer + 1)
    return Stage(sentence, plots, lines_of(Block.forward, "self.mlp(", "return record("))


def ln_f(scene: Scene) -> Stage:
    layers = scene.config.n_layer
    plots = _normed(scene, scene.at(f"h.{layers - 1}"), scene.at("ln_f"))
    code = lines_of(Transformer.forward, "for block in", "x = block(", "self.ln_f(")
    return Stage(scene.say("stage.ln_f.says", layers=layers, token=scene.token), plots, code)


def logits(scene: Scene) -> Stage:
    say, tied, best = scene.say, not scene.config.modern, _best(scene)[:5]
    rows = scene.model.lm_head.weight[best].detach().numpy()
    labels = scene.labels_of(best)
    plots = [
        vector(say("plot.final"), scene.at("ln_f")),
        table(say("plot.tied" if tied else "plot.lm_head"), rows, labels),
        token_bars(say("plot.logits"), labels, scene.at("lm_head")[best], None, ".1f"),
    ]
    code = lines_of(GPT.__init__, "# tied" if tied else "self.lm_head =") + lines_of(
        GPT.forward, "self.lm_head("
    )
    sentence = say("stage.logits.tied" if tied else "stage.logits.untied", tokens=scene.config.vocab_size)
    return Stage(sentence, plots, code)


def softmax(scene: Scene) -> Stage:
    say, best = scene.say, _best(scene)
    labels, probabilities = scene.labels_of(best), scene.trace.probabilities(scene.position)[best]
    plots = [
        token_bars(say("plot.logits"), labels, scene.at("lm_head")[best], None, ".1f"),
        token_bars(say("plot.probabilities"), labels, probabilities, None, ".0%"),
    ]
    words = {"token": scene.token, "guess": scene.name_of(best[0]), "probability": probabilities[0]}
    return Stage(say("stage.softmax.says", **words), plots, lines_of(candidates, "softmax("))


def loss(scene: Scene) -> Stage:
    say, trace, losses = scene.say, scene.trace, scene.trace.losses()
    code = lines_of(GPT.forward, "F.cross_entropy(")
    counted = np.flatnonzero(np.array(scene.loaded.lm.targets(trace.tokens)) != IGNORED)
    if scene.position not in counted:
        key = "stage.loss.last" if scene.position == len(losses) else "stage.loss.question"
        return Stage(say(key, token=scene.token), [surprise(say("plot.surprise"), [])], code)
    own, target = float(losses[scene.position]), visible(trace.labels[scene.position + 1])
    targets, tokens = [token_label(trace.labels[place + 1]) for place in counted], scene.config.vocab_size
    plots = [
        surprise(say("plot.surprise"), [own]),
        token_bars(say("plot.losses"), targets, losses[counted], scene.position - int(counted[0]), ".1f"),
    ]
    sentence = say("stage.loss.says", target=target, probability=math.exp(-own), loss=own)
    working = say("stage.loss.mean", mean=losses[counted].mean(), tokens=tokens, guessing=math.log(tokens))
    return Stage(sentence, plots, code, working)


def stages_of(config: GPTConfig) -> dict[str, Callable[[Scene], Stage]]:
    """By name, in the order of the forward pass."""
    order = [
        embedding,
        *([position] if config.position in ("learned", "sinusoidal") else []),
        ln_1,
        heads.qkv,
        *([heads.rotation] if config.position == "rotary" else []),
        *(heads.score, heads.weights, heads.mix, heads.merge, add_attention),
        *(ln_2, up, gelu, down, add_mlp),
        *(ln_f, logits, softmax, loss),
    ]
    return {stage.__name__: stage for stage in order}


def current(scene: Scene) -> str:
    """A model may lack the stage that was chosen on another."""
    return scene.state.stage if scene.state.stage in stages_of(scene.config) else "embedding"


def render(scene: Scene) -> View:
    stages, name = stages_of(scene.config), current(scene)
    names = list(stages)
    title = scene.say(f"stage.{name}")
    if names.index("ln_1") <= names.index(name) <= names.index("add_mlp"):
        title = scene.say("inside.in_layer", stage=title, layer=scene.layer)
    yield from render_stage(scene.page, title, stages[name](scene), names.index(name), len(names))


def _around(middle: int, count: int, wanted: int) -> list[int]:
    first = within(middle - wanted // 2, count - wanted + 1)
    return list(range(first, min(count, first + wanted)))


def _best(scene: Scene) -> list[int]:
    return np.argsort(-scene.at("lm_head"), kind="stable")[:CANDIDATES].tolist()


def _stream_before(scene: Scene) -> np.ndarray:
    return scene.at(f"h.{scene.layer - 1}" if scene.layer else "drop")


def _normed(scene: Scene, before: np.ndarray, after: np.ndarray) -> list[Plot]:
    named = {"plot.before_norm": before, "plot.after_norm": after}
    return vectors(
        {scene.say(key, mean=round(float(x.mean()), 2) + 0, spread=x.std()): x for key, x in named.items()}
    )


def _added(scene: Scene, stream: np.ndarray, part: str, total: np.ndarray) -> list[Plot]:
    say = scene.say
    result = "plot.no_sum" if scene.config.without == "residuals" else "plot.sum"
    return vectors(
        {say("plot.stream"): stream, say(f"plot.{part}"): scene.at(f"h.*.{part}"), say(result): total}
    )


def _residual_words(scene: Scene, key: str) -> str:
    return "stage.no_residual" if scene.config.without == "residuals" else key
