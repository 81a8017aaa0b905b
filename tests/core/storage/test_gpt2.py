import json
import os

import numpy as np
import pytest
import torch
import transformers

import nanogpt
from nanogpt.attention import label_heads
from nanogpt.checkpoint import Checkpoint
from nanogpt.storage import hub
from nanogpt.storage.model_file import write_checkpoint
from nanogpt.texts.subwords import SubwordTokenizer
from nanogpt.tokenizer import CharTokenizer
from tests.helpers import PROSE, finish, loud_model, refused

TEXT = "the cat sat on a mat.\n"


def assert_agree(lm, theirs, text):
    idx = torch.tensor([lm.tokenizer.encode(text)])
    with torch.no_grad():
        expected = theirs.eval()(idx, output_attentions=True)
        torch.testing.assert_close(lm.model(idx)[0], expected.logits, atol=1e-3, rtol=0)
    np.testing.assert_allclose(lm.attention(text).weights, torch.cat(expected.attentions), atol=1e-4)


def from_pretrained(source):
    return transformers.AutoModelForCausalLM.from_pretrained(source, attn_implementation="eager")


def test_a_tiny_gpt2_agrees_with_transformers(tiny_gpt2):
    assert_agree(nanogpt.load(tiny_gpt2), from_pretrained(tiny_gpt2), TEXT)


def test_the_trace_agrees_with_transformers(tiny_gpt2):
    trace, theirs, outputs = nanogpt.load(tiny_gpt2).trace(TEXT), from_pretrained(tiny_gpt2).eval(), {}
    for name, module in theirs.named_modules():
        module.register_forward_hook(
            lambda _, inputs, output, name=name: outputs.update(
                {
                    name.removeprefix("transformer."): (
                        inputs,
                        output if isinstance(output, tuple) else (output,),
                    )
                }
            )
        )
    with torch.no_grad():
        theirs(torch.tensor([trace.tokens]), output_attentions=True)

    expected = {name: outputs[name][1][0][0] for name in trace.keys() & outputs.keys()}
    for block in ("h.0", "h.1"):
        qkv = outputs[f"{block}.attn.c_attn"][1][0][0].view(-1, 3, 2, 8).permute(1, 2, 0, 3)
        expected |= {f"{block}.attn.{name}": values for name, values in zip("qkv", qkv, strict=True)}
        expected[f"{block}.attn.scores"] = qkv[0] @ qkv[1].mT / 8**0.5
        expected[f"{block}.attn.weights"] = outputs[f"{block}.attn"][1][1][0]
        merged = expected[f"{block}.attn.merged"] = outputs[f"{block}.attn.c_proj"][0][0][0]
        expected[f"{block}.attn.heads"] = merged.view(-1, 2, 8).transpose(0, 1)
        expected[f"{block}.mid"] = outputs[f"{block}.ln_2"][0][0][0]
        expected[f"{block}.mlp.gelu"] = outputs[f"{block}.mlp.act"][1][0][0]
    assert trace.keys() - expected.keys() == {"h.0.attn.masked", "h.1.attn.masked"}
    for name, values in expected.items():
        np.testing.assert_allclose(trace[name], values, atol=1e-4, err_msg=name)


def edit(path, **changes):
    stored = json.loads(path.read_bytes()) | changes
    path.write_text(json.dumps({key: value for key, value in stored.items() if value is not ...}))


def test_a_tokenizer_that_stores_truncation_and_padding_reads_the_whole_text(tiny_gpt2):
    bpe = nanogpt.load(tiny_gpt2).tokenizer.bpe
    whole = bpe.encode(PROSE).ids
    bpe.enable_truncation(16)
    bpe.enable_padding(length=16)
    bpe.save(str(tiny_gpt2 / "tokenizer.json"))
    tokenizer = nanogpt.load(tiny_gpt2).tokenizer
    assert (tokenizer.encode(PROSE), len(tokenizer.encode("a"))) == (whole, 1)


@pytest.mark.parametrize(
    "changes",
    [{"activation_function": "gelu_pytorch_tanh"}, {"activation_function": ...}, {"bos_token_id": 50256}],
    ids=str,
)
def test_other_ways_of_describing_the_same_gpt2(tiny_gpt2, changes):
    expected = nanogpt.load(tiny_gpt2).generate(max_new_tokens=20, seed=0)
    edit(tiny_gpt2 / "config.json", **changes)
    assert nanogpt.load(tiny_gpt2).generate(max_new_tokens=20, seed=0) == expected


def test_a_padded_vocabulary_writes_only_real_tokens_and_can_be_fine_tuned(tiny_gpt2, tmp_path, prose):
    SubwordTokenizer.from_text(PROSE, 270).bpe.save(str(tiny_gpt2 / "tokenizer.json"))
    lm = nanogpt.load(tiny_gpt2)
    idx = torch.tensor([lm.tokenizer.encode(TEXT)])
    expected = from_pretrained(tiny_gpt2)(idx).logits[..., :270]
    torch.testing.assert_close(lm.model(idx)[0], expected, atol=1e-3, rtol=0)
    finish(prose, tmp_path / "run", init_from=tiny_gpt2, steps=2)
    assert nanogpt.load(tmp_path / "run").tokenizer.vocab_size == 270


def test_a_padding_token_that_the_model_lacks(tiny_gpt2):
    bpe = nanogpt.load(tiny_gpt2).tokenizer.bpe
    bpe.add_special_tokens(["[PAD]"])
    bpe.save(str(tiny_gpt2 / "tokenizer.json"))
    assert_agree(nanogpt.load(tiny_gpt2), from_pretrained(tiny_gpt2), TEXT)


def test_a_tokenizer_in_the_two_older_files(tiny_gpt2):
    tokenizer = nanogpt.load(tiny_gpt2).tokenizer
    tokenizer.bpe.model.save(str(tiny_gpt2))
    (tiny_gpt2 / "tokenizer.json").unlink()
    assert nanogpt.load(tiny_gpt2).tokenizer.encode(TEXT) == tokenizer.encode(TEXT)


@pytest.mark.parametrize(
    ("spoil", "key", "cause"),
    [
        (lambda f: (f / "tokenizer.json").rename(f / "vocab.txt"), "gpt2_tokenizer", "vocab.txt"),
        (lambda f: (f / "tokenizer.json").unlink(), "gpt2_lacks", "tokenizer.json"),
        (lambda f: (f / "model.safetensors").unlink(), "gpt2_lacks", "model.safetensors"),
        (lambda f: edit(f / "config.json", activation_function="relu"), "gpt2_variation", "relu"),
        (lambda f: edit(f / "config.json", n_layer=3), "gpt2_damaged", "do not fit"),
    ],
)
def test_a_gpt2_that_cannot_be_loaded_is_given_its_true_reason(tiny_gpt2, spoil, key, cause):
    spoil(tiny_gpt2)
    with refused(key) as caught:
        nanogpt.load(tiny_gpt2)
    assert cause in str(caught.value)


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
    write_checkpoint(tmp_path / "ours.safetensors", Checkpoint(model, tokenizer))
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
        ({"without": "residuals"}, "export_without"),
    ],
)
def test_what_gpt2_cannot_hold_is_refused(tmp_path, shape, key):
    write_checkpoint(
        tmp_path / "ours.safetensors", Checkpoint(loud_model(**shape), CharTokenizer("abcdefghijk"))
    )
    with refused(key):
        nanogpt.export(tmp_path / "ours.safetensors", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_mistyped_path_is_not_looked_up_on_the_hub():
    assert not hub.looks_like_name("runs/mine")
    assert hub.looks_like_name("openai-community/gpt2-medium")


@pytest.mark.skipif(not os.environ.get("NANOGPT_TEST_HUB"), reason="downloads GPT-2: set NANOGPT_TEST_HUB=1")
def test_the_real_gpt2():
    lm = nanogpt.load("openai-community/gpt2")
    assert_agree(
        lm, from_pretrained("openai-community/gpt2"), "The quick brown fox, 你好, jumps over the lazy dog."
    )
    kinds = {head: label.kind for head, label in label_heads(lm).items()}
    assert kinds[4, 11] == "previous"
    assert {kinds[head] for head in [(5, 1), (5, 5), (6, 9), (7, 2), (7, 10)]} == {"induction"}
