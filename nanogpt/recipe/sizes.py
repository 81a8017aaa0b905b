"""The shapes of model that `auto` chooses among, found by sweeps; see docs/performance.md."""

from dataclasses import dataclass

from nanogpt.texts.dataset import PairsInfo

LONGEST_EXAMPLE = 256  # tokens; a longer one loses its start
EXAMPLES_A_BATCH, MOST_BATCH_TOKENS = 64, 4096


@dataclass(frozen=True)
class Size:
    """A shape of model, and when it is worth it."""

    n_layer: int
    n_embd: int
    n_head: int
    mlp_ratio: int
    block_size: int
    batch_tokens: int
    least_steps: int  # with fewer, the size before this one ends up better
    least_text: int  # in tokens; with less, this size only memorises sooner


SIZES = (
    Size(2, 32, 4, 2, 32, 512, 0, 0),
    Size(2, 48, 4, 2, 64, 768, 80, 10_000),
    Size(2, 64, 4, 2, 128, 1024, 150, 20_000),
    Size(3, 64, 4, 2, 128, 1536, 400, 60_000),
    Size(3, 96, 4, 2, 256, 2048, 450, 100_000),
    Size(4, 96, 4, 3, 256, 2048, 700, 400_000),
    Size(5, 128, 4, 3, 256, 3072, 1900, 700_000),
    Size(6, 192, 6, 4, 256, 8192, 3000, 2_000_000),
    Size(6, 384, 6, 4, 256, 16_384, 4000, 10_000_000),
    Size(8, 512, 8, 4, 512, 32_768, 6000, 50_000_000),
)


def context_for(pairs: PairsInfo) -> int:
    """Room for the longest example, and for a question somewhat longer than any that was seen."""
    return min(LONGEST_EXAMPLE, pairs.longest + pairs.longest // 4 + 2)


def sizes_for_rules(pairs: PairsInfo) -> tuple[Size, ...]:
    """For questions with right answers. A rule needs many steps and heads more than a wide model."""
    context = context_for(pairs)
    batch = min(MOST_BATCH_TOKENS, EXAMPLES_A_BATCH * context)
    return (
        Size(2, 64, 4, 2, context, batch, 0, 0),
        Size(3, 64, 8, 2, context, batch, 900, 20_000),
        Size(4, 96, 8, 3, context, batch, 3000, 100_000),
        Size(4, 128, 8, 4, context, 2 * batch, 8000, 1_000_000),
    )
