import re
from collections import Counter

import numpy as np
import pytest
import torch

import nanogpt
from nanogpt.config import SamplingConfig
from nanogpt.sampling import Context, candidates, sample
from nanogpt.speed.direct import direct
from nanogpt.texts.subwords import SubwordTokenizer
from tests.helpers import PROSE, SMALL, WORDS, finish, loud_model, refused

LOGITS = torch.tensor([0.1, 0.5, 0.15, 0.25]).log()


@pytest.fixture(scope="module")
def lm(trained):
    return nanogpt.load(trained)


@pytest.mark.parametrize(
    ("settings", "ids", "probabilities"),
    [
        ({"top_k": 0}, [1, 3, 2, 0], [0.5, 0.25, 0.15, 0.1]),
        ({"top_k": 99}, [1, 3, 2, 0], [0.5, 0.25, 0.15, 0.1]),
        ({"top_k": 2}, [1, 3], [2 / 3, 1 / 3]),
        ({"top_k": 1}, [1], [1]),
        ({"top_p": 0.8}, [1, 3, 2], [5 / 9, 2.5 / 9, 1.5 / 9]),
        ({"top_p": 0}, [1], [1]),
        ({"temperature": 0.5, "top_k": 2}, [1, 3], [0.8, 0.2]),
        ({"temperature": 0}, [1], [1]),
        ({"temperature": 1e-40}, [1], [1]),
    ],
)
def test_candidates(settings, ids, probabilities):
    found = candidates(LOGITS, SamplingConfig(**{"temperature": 1} | settings))
    assert found[0].tolist() == ids
    assert found[1].tolist() == pytest.approx(probabilities, abs=1e-6)


def test_draws_follow_the_candidates():
    context = Context(loud_model(), [0])
    context.next_logits = lambda: LOGITS
    settings = SamplingConfig(max_new_tokens=3000, temperature=1, top_k=2, seed=0)
    counts = Counter(choice.token for choice in sample(context, settings))
    assert counts.keys() == {1, 3}
    assert counts[1] / 3000 == pytest.approx(2 / 3, abs=0.03)


@pytest.mark.parametrize("name", ["temperature", "top_k", "top_p", "max_new_tokens", "seed"])
def test_negative_settings_are_refused(lm, name):
    with refused("out_of_range") as caught:
        lm.generate("the", **{name: -1})
    assert name in str(caught.value)


def test_a_seed_repeats_even_with_dropout_and_touches_no_global_state(lm):
    state = torch.get_rng_state()
    assert lm.generate("the", seed=1) == "".join(lm.stream("the", seed=1)) != lm.generate("the", seed=2)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("prompt", ["the", PROSE[:100]], ids=["short", "long"])
def test_writing_in_several_goes_gives_the_same_text(lm, prompt):
    start, written = lm.read(prompt), []
    for count in (1, 1, 40, 3, 35):
        choices = sample(lm.context(start, written), SamplingConfig(max_new_tokens=count, seed=4))
        written += [choice.token for choice in choices]
    assert prompt + lm.tokenizer.decode(written) == lm.generate(prompt, max_new_tokens=80, seed=4)


@pytest.mark.parametrize("prompt", ["春风", "床前明月光，疑是地上霜。\n" * 9])
def test_attention_predicts_what_generating_would(prompt):
    lm = nanogpt.load("tang")
    expected = lm.context(lm.read(prompt)).next_logits().softmax(-1).topk(8)
    seen = lm.attention(prompt)
    assert seen.predicted[-1].tolist() == expected.indices.tolist()
    assert seen.probabilities[-1] == pytest.approx(expected.values.numpy(), abs=1e-4)


def test_interleaved_streams_do_not_disturb_each_other(lm):
    pairs = list(zip(lm.stream("the", seed=1), lm.stream("dog", seed=2), strict=True))
    assert "".join(first for first, _ in pairs) == lm.generate("the", seed=1)


def test_unknown_characters_are_left_out_and_named(lm):
    assert lm.read("t你h€e你").unknown == "你€"
    assert lm.generate("t你h€e", seed=1) == "t你h€e" + lm.generate("the", seed=1)[3:]


def test_prompts_are_cleaned_like_texts(lm):
    assert lm.generate("mat.\r\nthe", seed=1) == lm.generate("mat.\nthe", seed=1)


def test_an_empty_prompt_starts_a_line(lm):
    assert "\n" + lm.generate("", seed=1) == lm.generate("\n", seed=1)


def test_a_long_prompt_is_shown_whole_and_its_end_is_used(lm):
    prompt = PROSE[:200]
    assert lm.generate(prompt, seed=1) == prompt[:-32] + lm.generate(prompt[-32:], seed=1)


def test_writing_stays_good_past_the_context(lm):
    text = lm.generate("the ", max_new_tokens=600, temperature=0.3, seed=0)
    late_words = re.findall(r"[a-z]+", text[300:])[1:-1]
    assert len(text) == 604
    assert np.mean([word in WORDS for word in late_words]) > 0.9


def test_a_split_character_is_streamed_whole():
    tokenizer = SubwordTokenizer.from_text(PROSE, 260)
    lm = nanogpt.LanguageModel(loud_model(vocab_size=260), tokenizer)
    pieces = list(lm.spell(lm.read(""), tokenizer.encode("你好")[:-1]))
    assert pieces == ["", "", "你", "", ""]
    assert "\ufffd" not in lm.generate("a", temperature=5, top_k=0, seed=0)


def test_a_subword_model_goes_on_after_a_space_as_it_would_without(tmp_path, prose):
    finish(prose, tmp_path / "run", tokenizer="bpe", bpe_size=300, steps=60, **SMALL)
    lm = nanogpt.load(tmp_path / "run")
    for seed in range(10):
        text = lm.generate("the cat ", max_new_tokens=3, seed=seed)
        assert set(text.rstrip(".\n").split(" ")[:3]) <= set(WORDS)
    assert lm.read("the cat ").tokens == lm.read("the cat").tokens
    assert lm.generate("the ", max_new_tokens=0) == "the "


@pytest.mark.parametrize("architecture", ["classic", "modern"])
@pytest.mark.parametrize("length", [1, 5])
def test_direct_calls_give_the_models_own_logits(architecture, length):
    model, idx = loud_model(architecture=architecture), torch.arange(length)[None]
    torch.testing.assert_close(direct(model)(idx)[0], model(idx)[0])
    assert direct(model).lm_head.weight is model.lm_head.weight  # which an edited model.py may ask for


def test_a_students_hook_still_runs_while_the_model_writes():
    model, seen = loud_model(), []
    model.transformer.h[0].mlp.c_fc.register_forward_hook(lambda _, __, output: seen.append(output.size(1)))
    list(sample(Context(model, [1, 2]), SamplingConfig(max_new_tokens=3)))
    assert seen == [2, 1, 1]
