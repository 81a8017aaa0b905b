import math
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nanogpt import GPT, GPTConfig
from nanogpt.recorder import Recorder, ignore, switch_off
from nanogpt.sampling import Context
from nanogpt.speed.kernels import dropout
from nanogpt.speed.kv_cache import KVCache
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
    return model(idx, record=Recorder())[0]


def in_training(model, idx):
    with torch.enable_grad(), patch("nanogpt.speed.kernels.prefers_table", lambda *_: True):
        return model.train()(idx)[0].detach()


def cached(model, idx, record=ignore):
    cache = KVCache(model.config.block_size)
    return torch.cat([model(part, cache=cache, record=record)[0] for part in idx.split(3, dim=1)], dim=1)


def cached_and_recorded(model, idx):
    return cached(model, idx, Recorder())


PATHS = [fused, recorded, in_training, cached, cached_and_recorded]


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
    context = Context(model, tokens[:prompt])
    for read in range(prompt, len(tokens)):
        assert context.tokens == tokens[:read][-len(context.tokens) :]
        assert min(read, block_size / 2) <= len(context.tokens) <= block_size
        plain = model(torch.tensor([context.tokens]))[0][0, -1].detach()
        np.testing.assert_allclose(context.next_logits(), plain, atol=2e-4, rtol=1e-4)
        context.append(tokens[read])


def test_without_the_mask_the_future_leaks():
    model = loud_model(causal_mask=False)
    first, second = (fused(model, torch.tensor([[1, 2, last]]))[0, 0] for last in (3, 4))
    assert not torch.allclose(first, second)


@pytest.mark.parametrize("architecture", ["classic", "modern"])
def test_attention_is_the_only_path_between_positions(architecture):
    model, every_head = loud_model(architecture=architecture), ((0, 0), (0, 1), (1, 0), (1, 1))
    first, second = (
        model(torch.tensor([[token, 2, 3]]), record=Recorder(edits=switch_off(every_head)))[0]
        for token in (0, 1)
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


@pytest.mark.parametrize("architecture", ["classic", "modern"])
@pytest.mark.parametrize("vocab_size", [65, 4000])
def test_an_untrained_model_starts_at_ln_of_the_vocabulary(architecture, vocab_size):
    torch.manual_seed(0)
    idx, targets = torch.randint(vocab_size, (2, 8, 64))
    _, loss = GPT(GPTConfig(vocab_size, architecture))(idx, targets)
    assert loss.item() == pytest.approx(math.log(vocab_size), abs=0.1)


@given(shapes)
@torch.no_grad()
def test_an_edit_at_any_named_point_reaches_the_logits(shape):
    model, idx, recorder = loud_model(**shape), torch.tensor([[1, 2, 3, 4]]), Recorder()
    plain = model(idx, record=recorder)[0]
    assert {
        "wte",
        "h.0.ln_1",
        "h.0.attn.q",
        "h.0.attn",
        "h.1.ln_2",
        "h.1.mlp",
        "h.1",
        "ln_f",
    } <= recorder.values.keys()
    assert torch.equal(recorder.values["lm_head"], plain)
    for name in recorder.values:
        edited = model(idx, record=Recorder(edits={name: torch.zeros_like}))[0]
        assert not torch.allclose(edited, plain), name


def test_a_modules_output_is_recorded_under_its_name():
    model, recorder, outputs = loud_model(), Recorder(), {}
    for name, module in model.transformer.named_modules():
        module.register_forward_hook(lambda _, __, output, name=name: outputs.update({name: output}))
    model(torch.tensor([[1, 2, 3]]), record=recorder)
    assert {
        name for name in outputs if name not in recorder.values and not name.endswith(("c_attn", "c_proj"))
    } == {""}
    assert all(
        torch.equal(outputs[name], value) for name, value in recorder.values.items() if name in outputs
    )


def test_dropout_zeroes_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = dropout(torch.ones(100_000), 0.2)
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


def test_without_attention_a_token_knows_only_itself():
    model = loud_model(without="attention", position="none")
    logits, _ = model(torch.tensor([[1, 2, 3, 4], [9, 8, 7, 4]]))
    torch.testing.assert_close(logits[0, -1], logits[1, -1])
    assert not torch.allclose(logits[0, 0], logits[1, 0])


def test_without_residuals_each_part_replaces_the_vector():
    model, idx = loud_model(without="residuals", position="none"), torch.tensor([[1, 2, 3]])
    x = model.transformer.wte(idx)
    for block in model.transformer.h:
        x = block.attn(block.ln_1(x), None, None, ignore)
        x = block.mlp(block.ln_2(x), ignore)
    torch.testing.assert_close(model(idx)[0], model.lm_head(model.transformer.ln_f(x)), atol=1e-4, rtol=0)
