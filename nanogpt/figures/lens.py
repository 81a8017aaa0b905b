"""The logit lens for a whole text: after each layer, the best guess at what follows each token."""

import numpy as np

from nanogpt.analysis.lens import logit_lens
from nanogpt.analysis.trace import Trace
from nanogpt.figures.labels import token_label
from nanogpt.figures.stacks import stack, table
from nanogpt.figures.style import Figure
from nanogpt.support.messages import say

MOST_TOKENS = 24


def lens_chart(trace: Trace, language: str = "en") -> Figure:
    model, tokenizer = trace.source.model, trace.source.tokenizer
    positions = range(len(trace.tokens))[-MOST_TOKENS:]
    probabilities = np.stack([logit_lens(model, trace, position) for position in positions], axis=1)
    guesses = [
        [token_label(tokenizer.labels([token])[0]) for token in row] for row in probabilities.argmax(-1)
    ]
    layers = [say("plot.layer", language, layer=layer) for layer in range(model.config.n_layer)]
    rows, columns = (
        [say("part.embedding", language), *layers],
        [token_label(trace.labels[at]) for at in positions],
    )
    title = say("notebook.lens", language)
    return stack(
        [table(title, probabilities.max(-1), rows, None, columns, guesses, most=1)],
        title,
        90 + 36 * len(rows),
    )
