import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nanogpt import GPT, GPTConfig
from nanogpt.model import KVCache, Recorder, drop
from nanogpt.sampling import Reader
from tests.helpers import loud_model, refused

shapes = st.fixed_dictionaries(
    {
        "architecture": st.sampled_from(["classic", "modern"]),
        "position": st.sampled_from(["learned", "sinusoidal", "rotary", "none"]),
        "bias": st.booleans(),
        "mlp_ratio": st.integers(1, 4),
    }
)
sequences = st.lists(st.integers(0, 10), min_size=2, max_size=12)


def fused(model, idx):
    return model(idx)[0]


def recorded(model, idx):
    return model(idx, recorder=Recorder())[0]


def in_training(model, idx):
    return model.train()(idx)[0]


def cached(model, idx):
    cache = KVCache(model.config)
    return torch.cat([model(part, cache=cache)[0] for part in idx.split(3, dim=1)], dim=1)


PATHS = [fused, recorded, in_training, cached]


@pytest.mark.parametrize("path", PATHS)
@given(shapes, sequences, st.data())
@torch.no_grad()
def test_a_token_changes_nothing_before_it(path, shape, tokens, data):
    model, idx = loud_model(**shape), torch.tensor([tokens])
    place = data.draw(st.integers(1, len(tokens) - 1))
    changed = idx.clone()
    changed[0, place] = (idx[0, place] + 1) % 11
    before, after = path(model, idx), path(model, changed)
    assert torch.equal(before[:, :place], after[:, :place])
    assert not torch.allclose(before[:, place], after[:, place])


@given(shapes, sequences)
@torch.no_grad()
def test_all_paths_give_the_same_logits(shape, tokens):
    model, idx = loud_model(**shape), torch.tensor([tokens])
    for path in PATHS[1:]:
        torch.testing.assert_close(path(model, idx), fused(model.eval(), idx), atol=2e-4, rtol=1e-4)


@given(
    shapes,
    st.booleans(),
    st.sampled_from([1, 2, 7, 12]),
    st.lists(st.integers(0, 10), min_size=40, max_size=50),
    st.integers(1, 20),
)
def test_the_cache_agrees_with_a_plain_pass_across_refills(shape, causal_mask, block_size, tokens, prompt):
    model = loud_model(block_size=block_size, causal_mask=causal_mask, **shape)
    reader = Reader(model, tokens[:prompt])
    for read in range(prompt, len(tokens)):
        assert reader.window == tokens[:read][-len(reader.window) :]
        assert min(read, block_size / 2) <= len(reader.window) <= block_size
        plain = model(torch.tensor([reader.window]))[0][0, -1].detach()
        np.testing.assert_allclose(reader.next_logits(), plain, atol=2e-4, rtol=1e-4)
        reader.append(tokens[read])


def test_without_the_mask_the_future_leaks():
    model = loud_model(causal_mask=False)
    first, second = (fused(model, torch.tensor([[1, 2, last]]))[0, 0] for last in (3, 4))
    assert not torch.allclose(first, second)


@pytest.mark.parametrize("architecture", ["classic", "modern"])
def test_attention_is_the_only_path_between_positions(architecture):
    model, every_head = loud_model(architecture=architecture), ((0, 0), (0, 1), (1, 0), (1, 1))
    first, second = (
        model(torch.tensor([[token, 2, 3]]), recorder=Recorder(every_head))[0] for token in (0, 1)
    )
    assert torch.equal(first[:, 1:], second[:, 1:])


@given(shapes)
def test_the_parameter_count_is_known_without_building(shape):
    model = loud_model(**shape)
    assert model.config.parameters == sum(weight.numel() for weight in model.parameters())


def test_the_tutorials_model():
    torch.manual_seed(0)
    model = GPT(GPTConfig(vocab_size=65))
    idx, targets = torch.randint(65, (2, 4, 64))
    logits, loss = model(idx, targets)
    assert logits.shape == (4, 64, 65)
    assert loss.item() == pytest.approx(math.log(65), abs=0.1)
    assert round(model.config.parameters / 1e6, 2) == 0.83
    assert model.lm_head.weight is model.transformer.wte.weight
    assert {"transformer.h.0.attn.c_attn.weight", "transformer.ln_f.weight"} <= model.state_dict().keys()
    targets[:, 10:] = -1
    torch.testing.assert_close(model(idx, targets)[1], model(idx[:, :10], targets[:, :10])[1])


def test_dropout_zeroes_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = drop(torch.ones(100_000), 0.2)
    assert (dropped == 0).float().mean() == pytest.approx(0.2, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"n_embd": 30}, "heads_do_not_divide"),
        ({"n_embd": 12, "position": "rotary"}, "odd_head_size"),
        ({"n_layer": 0}, "out_of_range"),
        ({"dropout": math.nan}, "out_of_range"),
        ({"n_layer": 2.5}, "not_whole"),
        ({"position": "left"}, "not_a_choice"),
    ],
)
def test_impossible_shapes_are_refused(settings, key):
    with refused(key):
        GPTConfig(**settings)
