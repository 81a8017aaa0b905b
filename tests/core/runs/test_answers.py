"""From a spreadsheet to an accuracy and an answer, through the API and the command line."""

import json
import random

import pytest

import nanogpt
from nanogpt.analysis.accuracy import mark
from nanogpt.pairs import pairs_in, written
from nanogpt.runs.folder import Run
from nanogpt.sampling import until
from nanogpt.texts.text import Text
from tests.helpers import PROSE, SMALL, assert_same_weights, finish, refused, start

WORDS = list(dict.fromkeys("".join(random.Random(n).choices("abcdef", k=3 + n % 2)) for n in range(900)))
REVERSED = [(word, word[::-1]) for word in WORDS]


def command(*arguments):
    out, error = (process := start("-m", "nanogpt", *arguments)).communicate()
    assert process.returncode == 0, error
    return out, error


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")
    (folder / "words.csv").write_text(
        "word;backwards\n" + "".join(f"{q};{a}\n" for q, a in REVERSED), "utf-8-sig"
    )
    (folder / "words.txt").write_text("".join(f"{q}={a}\n" for q, a in REVERSED))
    finish(folder / "words.csv", folder / "run", steps=200, precision="float32")
    return folder


def test_a_spreadsheet_becomes_a_model_that_answers(folder):
    run, lm = Run(folder / "run"), nanogpt.load(folder / "run")
    history = run.history()
    assert (history.evaluations[0].accuracy, history.ending.verdict) == (0, "learned_rule")
    assert history.ending.accuracy == lm.info.accuracy > 0.95
    question, answer = run.dataset().unseen_pairs[0]
    assert lm.answer(question) == lm.answer(f" {question} ⇒ ") == answer
    assert lm.generate(question) == f"{question} ⇒ {answer}"
    assert f"✓ {question} ⇒ {answer}" in history.samples[-1].text
    with refused("nothing_known"):
        lm.answer("xyz")
    with pytest.warns(UserWarning, match="never saw them: '!'"):
        assert lm.answer(question + "!") == answer


def test_the_command_line_gives_the_same_model_from_lines(folder):
    flags = ["--separator", "=", "--steps", 200, "--precision", "float32", "--out", folder / "cli", "--json"]
    last = json.loads(command("train", folder / "words.txt", *flags)[0].splitlines()[-1])
    assert last["accuracy"] == Run(folder / "run").history().ending.accuracy
    assert_same_weights(folder / "run", folder / "cli")
    assert command("generate", folder / "cli", "--prompt", "face=")[0] == "face=ecaf"
    assert nanogpt.load(folder / "cli").answer("face") == "ecaf"
    for file in ("words.csv", "words.txt"):
        score = json.loads(command("evaluate", folder / "run", folder / file, "--json")[0])
        assert (score["pairs"], score["accuracy"] > 0.95) == (len(WORDS), True)


def test_marking_in_batches_agrees_with_answering_one_by_one(folder):
    run = Run(folder / "run")
    lm, dataset = nanogpt.load(run.snapshot_file(run.snapshot_steps()[-4])), run.dataset()
    pairs, marks = (
        pairs_in(dataset.tokenizer.decode(dataset.val)),
        mark(lm.model, dataset.examples(dataset.val)),
    )
    assert 0 < marks.accuracy < 1
    assert marks.right.tolist() == [lm.answer(pairs[row][0]) == pairs[row][1] for row in marks.rows]


def test_an_answer_that_the_model_cannot_spell_is_wrong(folder, prose):
    lm = nanogpt.load(folder / "run")
    score = lm.evaluate(Text("two", written([("face", "ecaf"), ("face", "ecaf!")]), pairs=True))
    assert (score.accuracy, score.unknown) == (0.5, "!")
    with refused("not_pairs"):
        lm.evaluate(prose)


def test_a_model_of_plain_lines_can_be_asked_and_marked_too(tmp_path):
    lm, path = nanogpt.load("copy"), tmp_path / "copies.txt"
    path.write_text("lumberjack lumberjack\nbackground background\npython snake\n")
    assert lm.answer("\nlumberjack ") == "lumberjack"
    assert lm.evaluate(path, separator=" ").accuracy == pytest.approx(2 / 3)


def test_facts_without_a_rule_are_kept_and_called_memorised(tmp_path):
    rng = random.Random(0)
    facts = [(word, str(rng.randrange(1000))) for word in WORDS[:40]]
    ending = finish(Text("facts", written(facts), pairs=True), tmp_path / "run", seconds=3)
    assert (ending.reason, ending.verdict, ending.train_accuracy) == ("completed", "memorised_answers", 1)


def test_free_text_is_judged_by_its_loss_alone(tmp_path):
    lines = PROSE.splitlines()
    ending = finish(
        Text("chat", written((line[:7], line) for line in lines), pairs=True), tmp_path / "run", steps=30
    )
    assert (ending.accuracy, ending.verdict) == (None, "improving")


def test_a_run_on_pairs_resumes_to_the_same_weights(folder, tmp_path):
    for event in nanogpt.train(folder / "words.csv", tmp_path / "run", steps=200, precision="float32"):
        if event.step > 60:
            break
    finish(folder / "words.csv", tmp_path / "run", resume=True)
    assert_same_weights(folder / "run", tmp_path / "run")


def test_a_subword_model_can_be_tuned_on_pairs(folder, tmp_path, prose):
    finish(prose, tmp_path / "base", steps=5, tokenizer="bpe", bpe_size=280, architecture="classic", **SMALL)
    pairs = [(f"{word} {number}?", f"{word}.") for word in ("cat", "dog") for number in range(100)]
    ending = finish(
        Text("a", written(pairs), pairs=True), tmp_path / "run", init_from=tmp_path / "base", steps=150
    )
    assert (ending.accuracy, nanogpt.load(tmp_path / "run").answer("dog 7?")) == (1, "dog.")


@pytest.mark.parametrize("pieces", [["ab", "c<", "/s", ">d"], ["abc</s>d</s>"], [*"abc</s>"], ["a", "bc"]])
def test_writing_ends_before_the_stop_however_it_arrives(pieces):
    assert "".join(until("</s>", pieces)) == "abc"


def test_several_samples_of_a_list_say_how_many_are_new(tmp_path):
    finish("names", tmp_path / "run", steps=150, **SMALL)
    out, error = command("generate", tmp_path / "run", "--stop", r"\n", "--num-samples", 30, "--seed", 5)
    lm, known = nanogpt.load(tmp_path / "run"), Run(tmp_path / "run").dataset().text().content.split()
    names = out.splitlines()
    assert names == [lm.generate(stop="\n", seed=5 + number) for number in range(30)]
    new = sum(name not in known for name in names)
    assert 0 < new < 30
    assert f"New lines: {new} of the 30" in error


def test_a_run_on_pairs_that_blows_up_keeps_a_model_that_loads(folder, tmp_path):
    ending = finish(folder / "words.csv", tmp_path / "run", steps=40, optimizer="adamw", learning_rate=1e9)
    assert ending.reason == "diverged"
    assert nanogpt.load(tmp_path / "run").info.step == ending.best_step
