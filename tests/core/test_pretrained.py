import os

import numpy as np
import pytest
import torch
import transformers

import nanogpt
from benchmarks.harness import free_port
from nanogpt import pretrained
from nanogpt.attention import label_heads
from nanogpt.checkpoint import Checkpoint
from nanogpt.subwords import SubwordTokenizer
from nanogpt.tokenizer import CharTokenizer
from tests.helpers import PROSE, environment, finish, loud_model, refused, start

TEXT = "the cat sat on a mat.\n"


def assert_agree(lm, theirs, text):
    idx = torch.tensor([lm.tokenizer.encode(text)])
    with torch.no_grad():
        expected = theirs.eval()(idx, output_attentions=True)
        torch.testing.assert_close(lm.model(idx)[0], expected.logits, atol=1e-3, rtol=0)
    np.testing.assert_allclose(lm.attention(text).weights, torch.cat(expected.attentions), atol=1e-4)


def from_pretrained(source):
    return transformers.AutoModelForCausalLM.from_pretrained(source, attn_implementation="eager")


@pytest.fixture
def tiny_gpt2(tmp_path):
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=280, n_positions=32, n_embd=16, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
    )
    model = transformers.GPT2LMHeadModel(config)
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.4)
    model.save_pretrained(tmp_path / "tiny")
    SubwordTokenizer.from_text(PROSE, 280).bpe.save(str(tmp_path / "tiny" / "tokenizer.json"))
    return tmp_path / "tiny"


def test_a_tiny_gpt2_agrees_with_transformers(tiny_gpt2):
    assert_agree(nanogpt.load(tiny_gpt2), from_pretrained(tiny_gpt2), TEXT)


def test_a_gpt2_can_be_fine_tuned(tiny_gpt2, tmp_path, prose):
    before = nanogpt.load(tiny_gpt2).evaluate(prose).val_loss
    assert (
        finish(prose, tmp_path / "run", init_from=tiny_gpt2, steps=40, block_size=16).val_loss < before - 0.3
    )


@pytest.mark.parametrize(
    "tokenizer", [CharTokenizer.from_text(PROSE + "你"), SubwordTokenizer.from_text(PROSE, 280)]
)
@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"bias": True, "position": "sinusoidal"},
        {"position": "none", "activation": "gelu_tanh", "mlp_ratio": 2},
    ],
)
def test_an_export_loads_in_transformers_and_back(tmp_path, tokenizer, shape):
    model, text = loud_model(vocab_size=tokenizer.vocab_size, block_size=32, **shape), TEXT + " 你"
    Checkpoint(model, tokenizer).save(tmp_path / "ours.safetensors")
    nanogpt.export(tmp_path / "ours.safetensors", tmp_path / "out")
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path / "out")
    assert theirs(text).input_ids == tokenizer.encode(text)
    assert theirs.decode(tokenizer.encode(text)) == text
    for source in ("ours.safetensors", "out"):
        assert_agree(nanogpt.load(tmp_path / source), from_pretrained(tmp_path / "out"), text)


@pytest.mark.parametrize(
    ("shape", "key"),
    [
        ({"architecture": "modern"}, "export_modern"),
        ({"position": "rotary"}, "export_positions"),
        ({"causal_mask": False}, "export_unmasked"),
    ],
)
def test_what_gpt2_cannot_hold_is_refused(tmp_path, shape, key):
    Checkpoint(loud_model(**shape), CharTokenizer("abcdefghijk")).save(tmp_path / "ours.safetensors")
    with refused(key):
        nanogpt.export(tmp_path / "ours.safetensors", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_being_offline_is_a_clear_message(tmp_path):
    offline = environment(
        HF_HOME=str(tmp_path), HF_HUB_CACHE=str(tmp_path), HF_ENDPOINT=f"http://127.0.0.1:{free_port()}"
    )
    with start("-m", "nanogpt", "generate", "distilbert/distilgpt2", env=offline) as process:
        errors = process.communicate()[1]
    assert (process.returncode, errors.count("\n")) == (2, 1)
    assert "cannot be reached" in errors


def test_a_mistyped_path_is_not_looked_up_on_the_hub():
    assert not pretrained.looks_like_hub_name("runs/mine")
    assert pretrained.looks_like_hub_name("openai-community/gpt2-medium")


@pytest.mark.skipif(not os.environ.get("NANOGPT_TEST_HUB"), reason="downloads GPT-2: set NANOGPT_TEST_HUB=1")
def test_the_real_gpt2():
    lm = nanogpt.load("openai-community/gpt2")
    assert_agree(
        lm, from_pretrained("openai-community/gpt2"), "The quick brown fox, 你好, jumps over the lazy dog."
    )
    kinds = {head: label.kind for head, label in label_heads(lm).items()}
    assert kinds[4, 11] == "previous"
    assert {kinds[head] for head in [(5, 1), (5, 5), (6, 9), (7, 2), (7, 10)]} == {"induction"}
