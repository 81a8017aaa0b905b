"""The map of the embeddings, with one token's nearest neighbours."""

import numpy as np
from markupsafe import Markup

from demo.tabs.inside.scene import Scene, within
from demo.widgets.picks import stamp_of, stamped
from demo.widgets.tab import View
from nanogpt.analysis.embeddings import commonest, flat_map, nearest, similarities, spaced
from nanogpt.figures.embeddings import embedding_map
from nanogpt.figures.labels import visible
from nanogpt.support.errors import UserError
from nanogpt.texts.text import typed
from nanogpt.tokenizer import CharTokenizer, encode_known
from nanogpt.views import markup
from nanogpt.views.markup import tag

CHARACTERS, SUBWORDS = (200, 1), (90, 3)  # how many fit on the map, and how wide each is
NEIGHBOURS = 8
MARKED = 5
LONGEST_SEARCH = 40


def stamp(scene: Scene) -> int:
    """A clicked token holds until the model or the search changes."""
    return stamp_of(scene.entry.id, scene.state.search)


def render(scene: Scene) -> View:
    say, trained = scene.say, scene.trained
    count, letters = CHARACTERS if isinstance(trained.lm.tokenizer, CharTokenizer) else SUBWORDS
    common = commonest(scene.corpus.tokens, scene.config.vocab_size, count)
    token, note = _wanted(scene, common)
    # The trained model's neighbours are marked at every moment, so that they can be seen to gather.
    marked = nearest(similarities(trained.lm.model, token), token, MARKED)
    tokens = tuple(dict.fromkeys([*common, token, *marked]))
    points = None
    for loaded, mapped in ((trained, tuple(common)), (trained, tokens), (scene.loaded, tokens)):
        # Each map starts from the one before, so a search or the slider moves only what it must.
        points = loaded.once(
            ("map", mapped), scene.page.visitor.chore, flat_map, loaded.lm.model, mapped, points
        )
    assert points is not None

    sentence = say("embeddings.says", token=scene.name_of(token))
    figure = embedding_map(
        trained.lm.tokenizer, dict(zip(tokens, spaced(points, letters), strict=True)), token, marked, sentence
    )
    yield "title", markup.heading(say("embeddings.title"))
    yield "sentence", markup.join([tag("p", "sentence", sentence), note and markup.notice(note)])
    yield "space", stamped(figure, stamp(scene))
    yield "below", markup.hint(say("embeddings.method"))
    yield "side_title", markup.heading(say("embeddings.nearest", token=scene.name_of(token)))
    yield "side", _neighbours(scene, token) + markup.hint(say("embeddings.cosine"))


def _wanted(scene: Scene, common: list[int]) -> tuple[int, str | None]:
    """The token that was clicked, or searched for, or else the commonest letter. And what to say about it."""
    found, search = scene.state.found, typed(scene.state.search[:LONGEST_SEARCH])
    if found and found[0] == stamp(scene):
        return within(found[1], scene.config.vocab_size), None
    if not search:
        return next(
            (token for token in common if scene.name_of(token).lstrip("␣").isalpha()), common[0]
        ), None
    tokens, unknown = encode_known(scene.loaded.lm.tokenizer, search)
    if not len(tokens):
        raise UserError("no_such_token", characters=visible(unknown))
    whole = len(tokens) == 1 and not unknown
    note = scene.say("embeddings.several", search=visible(search), token=scene.name_of(tokens[0]))
    return int(tokens[0]), None if whole else note


def _neighbours(scene: Scene, token: int) -> Markup:
    cosines, rows = similarities(scene.model, token), []
    for other in nearest(cosines, token, NEIGHBOURS):
        name = tag("button", "", tag("b", "", scene.name_of(other)), data_pick=f"found:{other}")
        rows += [
            name,
            markup.progress_bar(np.clip(cosines[other], 0, 1)),
            tag("small", "", f"{cosines[other]:.2f}"),
        ]
    return tag("div", "prediction", *rows)
