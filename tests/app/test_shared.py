"""Shared mode, through the real server: nobody is in anyone else's work, and limits hold."""

import shutil
from contextlib import suppress
from types import SimpleNamespace

import gradio as gr
import httpx
import psutil
import pytest

from benchmarks.harness import Client, Refused, running_app
from demo.server.limits import SHARED
from demo.ui import TABS
from demo.widgets.form import Form
from tests.helpers import PROSE, is_gone, wait_until

SECRET = "密"


@pytest.fixture(scope="module")
def address(tmp_path_factory, trained):
    runs = tmp_path_factory.mktemp("shared") / "runs"
    for name in ("private", "published"):
        shutil.copytree(trained, runs / name)
    with running_app(runs, "--classroom", "--publish", runs / "published") as (address, _):
        yield address


@pytest.fixture(scope="module")
def alice(address):
    client = Client(address)
    client.act("text", "upload", client.upload(f"{SECRET}.txt", PROSE.replace(".", SECRET).encode()))
    client.finish("train", "start", length="steps", steps="20")
    assert "Finished" in client.text("train-status")
    return client


def offered(client):
    client.act("generate")
    return [model for _, model in client.view["generate-model"]["choices"]]


def test_a_visitor_finds_their_work_in_a_new_browser_tab(address, alice):
    again = Client(address, alice.identity)
    again.act("models")
    assert SECRET in again.text("models-table")
    assert again.chosen == alice.chosen


def test_others_see_only_what_is_built_in_or_published(address, alice):
    bob = Client(address)
    for tab in TABS:
        bob.act(tab.name, advanced=True, comparing=True)
    assert SECRET not in str(bob.view)
    assert [model.split("/")[0] for model in offered(bob)] == ["builtin"] * 4 + ["public"]


def test_every_action_checks_who_is_asking(address, alice):
    """The thief has all of Alice's ids, and lacks only her identity."""
    ids, refused = alice.chosen, set()
    state = {"deleting": ids["model"], "removing": ids["text"], "compared": [ids["model"]], "comparing": True}
    state["corpus"] = ids["text"]  # of an experiment
    for tab in TABS:
        form = Form(tab.name)
        with gr.Blocks():
            tab.build(form, SimpleNamespace(limits=SHARED, shared=True))
        for action in {part.calls for part in form.parts.values()}:
            thief = Client(address)
            thief.chosen = dict(ids)
            value = {"delete": True, "remove": True, "set_shuffle": True, "use_example": 0, "pick_token": 0}
            with suppress(Refused):
                thief.act(tab.name, action, value.get(action, ids["model"]), base=ids["model"], **state)
            if "not yours" in thief.states[tab.name]["refusal"].get("en", ""):
                refused.add(action)
            shown = f"{thief.view}{thief.reply['download']}"
            assert SECRET not in shown.replace(ids["model"], ""), action
    assert {"generate", "start", "remove", "download", "delete", "rename", "save", "choose_model"} <= refused
    alice.act("models")
    assert SECRET in alice.text("models-table")


@pytest.mark.parametrize(
    "model", ["own/private", "own/../../private", "own/..", "hub/openai-community/gpt2", "public/1"]
)
def test_paths_and_hub_names_are_not_models(address, model):
    with pytest.raises(Refused, match="not yours"):
        Client(address).act("models", "choose_model", model)


def test_only_the_forms_actions_can_be_called(address):
    client = Client(address)
    client.act("models", "build")
    assert "Shakespeare" in client.text("models-table")


@pytest.mark.parametrize("identity", ["", "short", "../" * 10 + "ab"])
def test_a_guessable_identity_is_refused(address, identity):
    with pytest.raises(Refused, match="Reload"):
        Client(address, identity).act("models")


def test_published_models_are_read_only(address):
    client = Client(address)
    published = offered(client)[-1]
    client.act("models", "choose_model", published)
    for action in ("delete", "rename"):
        with pytest.raises(Refused, match="read-only"):
            client.act("models", action, True, deleting=published)


def test_only_an_uploaded_file_is_taken_as_one(address, prose):
    with pytest.raises(Refused, match="did not arrive"):
        Client(address).act("text", "upload", {"size": 1, "paths": [str(prose)]})


def test_a_visitors_downloads_do_not_pile_up(address):
    client, links = Client(address), []
    for _ in range(2):
        client.act("models", "download")
        links.append(f"{address}/{client.reply['download']['url']}")
    assert [httpx.get(link, trust_env=False).is_success for link in links] == [False, True]


def test_run_folders_are_not_served(address, tmp_path_factory):
    (file,) = tmp_path_factory.getbasetemp().glob("shared[0-9]*/runs/private/run.json")
    assert httpx.get(f"{address}/gradio_api/file={file}", trust_env=False).status_code == 403


@pytest.mark.parametrize(
    ("tab", "action", "fields", "limit"),
    [
        ("train", "start", {"length": "seconds", "seconds": "61"}, "limit here is 60"),
        ("train", "start", {"length": "steps", "steps": "1000000"}, "limit here is 60"),
        ("train", "start", {"settings": {"n_embd": "1024"}}, "limit here is 4,000,000"),
        ("train", "start", {"settings": {"batch_size": "4000"}}, "limit here is 500 MB"),
        ("train", "start", {"settings": {"block_size": "2048"}}, "limit here is 256"),
        ("train", "start", {"settings": {"n_layer": "9", "n_head": "8"}}, "72 heads"),
        ("train", "start", {"settings": {"n_layer": "many"}}, "Layers must be a number"),
        ("generate", "generate", {"text": "a" * 2001}, "limit here is 2,000"),
        ("generate", "generate", {"max_new_tokens": 1001}, "1,000 tokens"),
        ("generate", None, {"draft": {"to_write": 1001}}, "1,000 tokens"),
        ("text", "use_pasted", {"paste": "a" * 5_000_001}, "over the limit here, 5 MB"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_refusal_names_its_limit(address, tab, action, fields, limit):
    with pytest.raises(Refused, match=limit):
        Client(address).act(tab, action, **fields)


def test_a_state_of_another_version_loses_only_what_does_not_fit(address):
    client = Client(address)
    client.act("generate", text="mine", temperature="warm", unheard_of=1)
    assert (client.states["generate"]["text"], client.states["generate"]["temperature"]) == ("mine", None)


def test_a_killed_worker_and_a_killed_app(tmp_path):
    def train_a_little(client, action):
        client.act("train", action)
        next(_ for _ in client.follow("train") if "tokens/s" in client.text("train-status"))

    # Nothing listens at this proxy, so the app starts only if it goes around it.
    proxies = dict.fromkeys(["HTTP_PROXY", "http_proxy"], "http://127.0.0.1:9")
    with running_app(tmp_path / "runs", **proxies) as (address, app):
        train_a_little(Client(address), "start")
        app.children()[0].kill()
        client = Client(address)
        client.finish("train")
        assert "ended from outside" in client.text("train-status")
        train_a_little(client, "resume")
        workers = psutil.Process(app.pid).children()
        app.kill()
        assert wait_until(lambda: all(map(is_gone, workers)))
    with running_app(tmp_path / "runs") as (address, _):
        client = Client(address)
        client.act("train")
        assert "Stopped and saved" in client.text("train-status")


def test_gradio_keeps_no_pages_replies_for_a_deep_link(address, alice):
    alice.act("text")
    link = httpx.get(f"{address}/gradio_api/deep_link", params={"session_hash": alice.page}, trust_env=False)
    assert link.json() == ""
