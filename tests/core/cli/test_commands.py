import io
import json
import re
import shlex
import signal
import sys
import time

import pytest

import nanogpt
from benchmarks.harness import free_port
from nanogpt.cli import commands
from nanogpt.runs.folder import Run
from tests.helpers import CHINESE, PROSE, SMALL, SMALL_FLAGS, assert_same_weights, environment, finish, start


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Call the command line in this process, in an empty folder. Returns status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["nanogpt", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            commands.main()
        return exit_.value.code or 0, *capsys.readouterr()

    return call


def test_the_whole_job(run, prose, tmp_path):
    prepared = json.loads(run("prepare", "--json")[1])
    assert (prepared["characters"], prepared["vocab_size"], prepared["encoding"]) == (
        len(PROSE),
        len(set(PROSE)),
        "ascii",
    )
    events = [
        json.loads(line) for line in run("train", "--steps", 20, "--json", *SMALL_FLAGS)[1].splitlines()
    ]
    assert all("step" in event for event in events)
    assert events[-1]["steps"] == 20
    (folder,) = (tmp_path / "runs").iterdir()
    expected = nanogpt.load(folder).generate("the你", max_new_tokens=30, seed=1)
    status, output, errors = run("generate", folder, "--prompt", "the你", "--max-new-tokens", 30, "--seed", 1)
    assert (status, output) == (0, expected)
    assert "你" in errors
    assert json.loads(run("evaluate", folder, prose, "--json")[1])["val_loss"] == pytest.approx(
        events[-1]["val_loss"]
    )


def test_several_files_with_their_notes_and_a_verdict(run, tmp_path):
    (tmp_path / "a.txt").write_bytes(CHINESE.encode()[1:])
    (tmp_path / "b.jsonl").write_text(json.dumps({"body": CHINESE}))
    arguments = ["train", "a.txt", "b.jsonl", "--steps", 30, "--out", "run", *SMALL_FLAGS]
    status, _, errors = run(*arguments)
    assert (status, "--encoding" in errors) == (2, True)
    status, output, errors = run(*arguments, "--encoding", "utf-8")
    assert (status, Run("run").record.text.characters) == (0, 2 * len(CHINESE) + 1)
    assert "Damaged characters: 2" in errors
    assert "Validation repeats training" in output


def test_a_prompt_from_a_file_or_standard_input(run, tmp_path, monkeypatch):
    (tmp_path / "prompt.txt").write_bytes(b"\xef\xbb\xbfROMEO:\r\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"ROMEO:\n")))
    expected = nanogpt.load("shakespeare").generate("ROMEO:\n", max_new_tokens=20, seed=1)
    for file in ("prompt.txt", "-"):
        assert (
            run("generate", "shakespeare", "--prompt-file", file, "--max-new-tokens", 20, "--seed", 1)[1]
            == expected
        )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "missing.txt"], "missing.txt"),
        (["train", "--steps", 5, "--seconds", 5], "not both"),
        (["train", "--steps", "many"], "--steps"),
        (["train", "--preset", "best"], "tutorial"),
        (["train", "--device", "cuda:99"], "cuda:99"),
        (["train", "--resume"], "--out"),
        (["train", "--steps", 9, "--learning-rate", 1e6, "--json"], "learning rate"),
        (["generate", "runs/nothing"], "runs/nothing"),
        (["generate", "copy", "--temperature", -1], "temperature"),
        (["generate", "copy", "--prompt-file", "missing.txt"], "missing.txt"),
        (["train", ""], "no file"),
        (["export", "copy", "--out", "exported"], "classic"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(run, arguments, cause):
    status, _, errors = run(*arguments)
    assert (status, errors.count("\n")) == (2, 1)
    assert cause in errors


def test_names_stay_text_in_the_terminal_and_in_suggested_commands(run, tmp_path):
    name = "a\x1b[31m.txt"
    assert "\x1b" not in run("train", name)[2]
    (tmp_path / name).write_text(PROSE)
    assert "\x1b" not in run("prepare", name)[1]
    output = run("train", name, "--steps", 1, "--out", "$HOME's `run`")[1]
    assert output.splitlines()[-1].endswith(shlex.quote("$HOME's `run`"))


def test_a_context_that_is_cut_is_said_and_the_same_command_resumes(run, tmp_path):
    (tmp_path / "short.txt").write_text(PROSE[:400])
    next(nanogpt.train("short.txt", "run", steps=2, block_size=256))
    status, _, errors = run(
        "train", "short.txt", "--steps", 2, "--block-size", 256, "--out", "run", "--resume"
    )
    assert (status, "The context is cut from 256" in errors) == (0, True)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGSTOP")
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["prepare", "names"], "Reading the text"),
        (["train", "names", "--steps", 1, *SMALL_FLAGS], "Reading the text"),
        (["evaluate", "copy", "names"], r"Measuring.* [1-9]\d%"),
    ],
)
def test_a_wait_shows_on_a_terminal_and_nowhere_else(run, monkeypatch, arguments, words):
    assert not re.search(words, run(*arguments)[2])
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    status, output, errors = run(*arguments, "--json")
    assert status == 0 and re.search(words, errors)
    assert all(map(json.loads, output.splitlines()))


def test_a_sleeping_laptop_pauses_the_clock(tmp_path):
    with start(
        "-m", "nanogpt", "train", "shakespeare", "--seconds", 2, "--out", tmp_path / "run", "--json"
    ) as trainer:
        assert any("progress" in line for line in trainer.stdout)
        trainer.send_signal(signal.SIGSTOP)
        time.sleep(4)
        trainer.send_signal(signal.SIGCONT)
        events = [json.loads(line) for line in trainer.stdout]
    assert sum(event["event"] == "progress" for event in events) > 5
    assert events[-1]["seconds"] < 4


def test_help_and_the_core_stay_light():
    code = "import sys, nanogpt.cli.commands, nanogpt.texts.preparing, nanogpt.texts.notes; "
    code += "print('torch' in sys.modules); "
    code += "import nanogpt.runs.sitting; print('gradio' in sys.modules)"
    assert start("-c", code).communicate()[0].split() == ["False", "False"]


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_saves_even_under_an_ascii_locale(tmp_path):
    (tmp_path / "text.txt").write_bytes(CHINESE.encode("gbk"))
    ascii_only = environment(LC_ALL="C", PYTHONCOERCECLOCALE="0", PYTHONUTF8="0", PYTHONUNBUFFERED="1")
    arguments = ["train", tmp_path / "text.txt", "--out", tmp_path / "run", "--steps", 10**6, *SMALL_FLAGS]
    with start("-m", "nanogpt", *arguments, env=ascii_only) as trainer:
        assert any("山" in line for line in trainer.stdout)
        trainer.send_signal(signal.SIGINT)
        assert "--resume" in trainer.stdout.read()
    assert trainer.returncode == 0
    assert Run(tmp_path / "run").state_file.exists()


def two_ranks(*arguments):
    meeting = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", free_port()]
    loopback = environment(GLOO_SOCKET_IFNAME="lo", CUDA_VISIBLE_DEVICES="")
    return start(
        "-m", "torch.distributed.run", *meeting, "-m", "nanogpt", "train", "--json", *arguments, env=loopback
    )


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface")
@pytest.mark.parametrize("by_signal", [False, True])
def test_two_ranks_stop_together_resume_and_match_one_process(tmp_path, prose, by_signal):
    steps, folder = 120, tmp_path / "two"
    with two_ranks(
        prose, "--out", folder, "--preset", "reference", "--steps", steps, "--accumulation", 2, *SMALL_FLAGS
    ) as ranks:
        assert any(json.loads(line)["step"] >= 2 for line in ranks.stdout)
        if by_signal:
            ranks.send_signal(signal.SIGINT)  # torchrun passes it on to each rank, then exits with an error
        else:
            Run(folder).stop_file.touch()
        assert json.loads(ranks.stdout.readlines()[-1])["reason"] == "stopped"
    assert by_signal or ranks.returncode == 0
    with two_ranks("--out", folder, "--resume") as ranks:
        alone = finish(prose, tmp_path / "one", preset="reference", steps=steps, **SMALL)
        events = [json.loads(line) for line in ranks.stdout]
    assert ranks.returncode == 0
    assert [event["steps"] for event in events if "steps" in event] == [steps]
    assert events[-1]["val_loss"] == pytest.approx(alone.val_loss, abs=1e-4)
    assert_same_weights(tmp_path / "one", folder, tolerance=1e-4)
