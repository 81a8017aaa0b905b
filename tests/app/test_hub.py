"""Downloading a GPT-2 from a Hub that misbehaves, and the second try."""

import pytest

from benchmarks.harness import Client, Refused, free_port, running_app
from tests.helpers import ROOT, environment, start
from tests.stand_ins import Hub, serving

NAME = "distilbert/distilgpt2"


@pytest.fixture
def hub(tiny_gpt2):
    with serving(Hub, folder=tiny_gpt2, mood=None) as hub:
        yield hub


@pytest.fixture
def variables(hub, tmp_path):
    cache = {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_CACHE": str(tmp_path / "hf")}
    return cache | {"HF_ENDPOINT": hub.address, "HF_HUB_ETAG_TIMEOUT": "1", "HF_HUB_DOWNLOAD_TIMEOUT": "1"}


def run(variables, *arguments):
    with start(*arguments, env=environment(**variables)) as process:
        try:
            errors = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert "Traceback" not in errors
    return process.returncode, errors


def test_being_offline_is_a_clear_message(variables):
    variables["HF_ENDPOINT"] = f"http://127.0.0.1:{free_port()}"
    code, errors = run(variables, "-m", "nanogpt", "generate", NAME)
    assert (code, errors.count("\n")) == (2, 1)
    assert "cannot be reached" in errors


def test_the_command_line_tries_again_after_a_cut(hub, variables):
    hub.mood = "cuts"
    code, errors = run(variables, "-m", "nanogpt", "generate", NAME)
    assert code == 2
    assert "broke off" in errors.splitlines()[-1]
    hub.mood = None
    assert run(variables, "-m", "nanogpt", "generate", NAME)[0] == 0
    hub.mood = "hangs"  # which no longer matters
    assert run(variables, "-m", "nanogpt", "generate", NAME)[0] == 0


def test_the_page_names_each_failure_and_can_try_again(hub, variables, tmp_path):
    def download():
        with pytest.raises(Refused, match="Downloading"):
            client.act("generate", "fetch")
        Client(address).act("text")  # the rest works meanwhile
        list(client.follow("generate"))
        return client.text("generate-refusal")

    with running_app(tmp_path / "runs", **variables) as (address, _):
        client = Client(address)
        with pytest.raises(Refused, match="not on this machine"):
            client.act("generate", "choose_model", f"hub/{NAME}")
        causes = {
            403: "answered 403",
            "hangs": "cannot be reached",
            "cuts": "broke off",
            "stalls": "broke off",
        }
        for hub.mood, cause in causes.items():
            assert cause in download()
            assert client.view["generate-fetch"]["visible"]
        hub.mood = None
        assert download() == ""
        client.finish("generate", "generate", max_new_tokens=5)
        assert len(client.states["generate"]["draft"]["tokens"]) == 5


def test_a_published_model_is_fetched_before_the_class_comes(hub, variables, tmp_path):
    flags = "--classroom", "--publish", NAME
    hub.mood = 403
    code, errors = run(variables, ROOT / "app.py", "--host", "127.0.0.1", "--runs", tmp_path / "runs", *flags)
    assert code == 2
    assert "answered 403" in errors

    hub.mood = None
    with running_app(tmp_path / "runs", *flags, **variables) as (address, _):
        hub.mood = "hangs"
        student = Client(address)
        student.act("generate", "choose_model", f"hub/{NAME}")
        student.finish("generate", "generate", max_new_tokens=5)
        assert len(student.states["generate"]["draft"]["tokens"]) == 5
        student.act("inside")
        assert student.view["inside-chart"]
        with pytest.raises(Refused):
            student.act("generate", "choose_model", "hub/openai-community/gpt2")
