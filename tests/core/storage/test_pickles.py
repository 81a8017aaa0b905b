"""Checkpoints that torch.save wrote."""

import os

import pytest
import torch

import nanogpt
from nanogpt.storage import gpt2
from nanogpt.storage.model_file import read_checkpoint
from nanogpt.texts.subwords import SubwordTokenizer
from tests import theirs
from tests.helpers import PROSE, refused, start

pytestmark = pytest.mark.filterwarnings("ignore:The file does not say")

CHARACTERS = sorted(set(PROSE))
NANOGPT_NAMES = {
    "tok_emb": "wte",
    "pos_emb": "wpe",
    "blocks": "h",
    "attn.qkv": "attn.c_attn",
    "attn.proj": "attn.c_proj",
    "attn.mask": "attn.bias",
}


def their_model(**settings):
    torch.manual_seed(0)
    shape = {"vocab_size": len(CHARACTERS), "n_layer": 2, "n_embd": 24, "block_size": 16}
    model = theirs.GPT(nanogpt.GPTConfig(**shape | settings))
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.4)
    return model


def as_nanogpt(model, prefix=""):
    state = {}
    for name, weight in model.state_dict().items():
        for old, new in NANOGPT_NAMES.items():
            name = name.replace(old, new)
        state[prefix + ("lm_head.weight" if name == "head.weight" else f"transformer.{name}")] = weight
    return state


LAYOUTS = {
    "first tutorial": ({}, lambda model: model.state_dict()),
    "second tutorial": ({"bias": True}, as_nanogpt),
    "ckpt.pt": (
        {"n_head": 3, "bias": True},
        lambda model: {
            "model": as_nanogpt(model, "_orig_mod."),
            "model_args": {"n_head": 3},
            "iter_num": 7,
            "optimizer": torch.optim.AdamW(model.parameters()).state_dict(),
        },
    ),
}


def assert_same_logits(lm, model, text="the cat sat"):
    idx = torch.tensor([[CHARACTERS.index(character) for character in text]])
    torch.testing.assert_close(
        torch.from_numpy(lm.trace(text)["lm_head"]), model(idx)[0][0], atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_logits(tmp_path, prose, layout):
    settings, stored = LAYOUTS[layout]
    torch.save(stored(model := their_model(**settings)), tmp_path / "ckpt.pt")
    assert_same_logits(
        nanogpt.import_checkpoint(tmp_path / "ckpt.pt", tmp_path / "a.safetensors", prose), model
    )


def test_the_command_names_the_way_and_then_imports(tmp_path, prose):
    torch.save((model := their_model(n_head=2)).state_dict(), tmp_path / "ckpt.pt")
    assert "nanogpt import" in start("-m", "nanogpt", "generate", tmp_path / "ckpt.pt").communicate()[1]
    guessing = start(
        "-m", "nanogpt", "import", tmp_path / "ckpt.pt", "--text", prose, "--out", tmp_path / "b"
    )
    assert "4 is a guess" in guessing.communicate()[1]
    flags = ["--text", prose, "--n-head", 2, "--out", tmp_path / "a.safetensors"]
    assert "2 heads" in start("-m", "nanogpt", "import", tmp_path / "ckpt.pt", *flags).communicate()[0]
    assert_same_logits(nanogpt.load(tmp_path / "a.safetensors"), model)
    with refused("file_exists"):
        nanogpt.import_checkpoint(tmp_path / "ckpt.pt", tmp_path / "a.safetensors", prose)


def test_a_trained_model_tells_its_own_number_of_heads(tmp_path):
    torch.save(nanogpt.load("classic").model.state_dict(), tmp_path / "four.pt")
    assert (
        nanogpt.import_checkpoint(tmp_path / "four.pt", tmp_path / "a", "shakespeare").model.config.n_head
        == 4
    )
    run = nanogpt.fit(
        "shakespeare",
        out=tmp_path / "run",
        steps=400,
        architecture="classic",
        n_head=2,
        n_embd=32,
        block_size=16,
    )
    torch.save(read_checkpoint(run.model_file).model.state_dict(), tmp_path / "two.pt")
    assert (
        nanogpt.import_checkpoint(tmp_path / "two.pt", tmp_path / "b", "shakespeare").model.config.n_head == 2
    )


def test_the_vocabulary_is_the_one_that_their_script_made(tmp_path):
    """Read as UTF-8, a byte order mark is a character, and sorts between others."""
    (tmp_path / "input.txt").write_bytes(("你好，世界。\r\n" * 30).encode("utf-8-sig"))
    characters = sorted(set((tmp_path / "input.txt").read_text("utf-8")))
    torch.save(their_model(vocab_size=len(characters)).state_dict(), tmp_path / "ckpt.pt")
    lm = nanogpt.import_checkpoint(tmp_path / "ckpt.pt", tmp_path / "a", tmp_path / "input.txt")
    assert list(lm.tokenizer.characters) == characters


def test_gpt2s_size_means_gpt2s_tokens(tmp_path, monkeypatch):
    monkeypatch.setattr(gpt2, "gpt2_tokenizer", lambda: SubwordTokenizer.from_text(PROSE, 280))
    torch.save(as_nanogpt(model := their_model(vocab_size=50304)), tmp_path / "ckpt.pt")
    trace = nanogpt.import_checkpoint(tmp_path / "ckpt.pt", tmp_path / "a").trace("the cat")
    expected = model(torch.tensor([trace.tokens]))[0][0, :, :280]
    torch.testing.assert_close(torch.from_numpy(trace["lm_head"]), expected, atol=1e-4, rtol=0)


def test_what_cannot_be_imported_is_refused_and_leaves_no_file(tmp_path, prose):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    state = their_model().state_dict()
    cases = {
        "not_only_weights": (state | {"extra": Trap()}, prose),
        "unknown_layout": ({"layer.weight": torch.ones(2)}, prose),
        "untied_head": (state | {"head.weight": state["head.weight"] + 1}, prose),
        "needs_text": (state, None),
        "vocabulary_differs": (state, "shakespeare"),
    }
    for key, (stored, text) in cases.items():
        torch.save(stored, tmp_path / "ckpt.pt")
        with refused(key) as caught:
            nanogpt.import_checkpoint(tmp_path / "ckpt.pt", tmp_path / "a", text)
    assert f"{len(CHARACTERS)} tokens, and the text has 63" in str(caught.value)
    (tmp_path / "ckpt.pt").write_bytes((tmp_path / "ckpt.pt").read_bytes()[:2000])
    with refused("damaged_model"):
        nanogpt.import_checkpoint(tmp_path / "ckpt.pt", tmp_path / "a", prose)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ckpt.pt", "input.txt"]
