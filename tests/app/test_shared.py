"""Shared mode, through the real server: nobody is in anyone else's work, and limits hold."""

import shutil
from pathlib import Path

import httpx
import psutil
import pytest

from benchmarks.harness import Client, Refused, running_app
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
    client.call(
        "upload_text", text_upload=[client.upload(f"{SECRET}.txt", PROSE.replace(".", SECRET).encode())]
    )
    client.call("show_train")
    client.call("start_training", setting_steps="20")
    client.call("follow_training")
    client.call("show_models")
    assert "Finished" in client.text("train-status")
    return client


def test_a_visitor_finds_their_work_after_a_reload(address, alice):
    again = Client(address, alice.values["identity"])
    again.call("show_models")
    assert SECRET in again.text("models-table")


def test_others_see_only_what_is_built_in_or_published(address, alice):
    bob = Client(address)
    for endpoint in (
        "show_text",
        "show_train",
        "follow_training",
        "show_generate",
        "show_attention",
        "show_models",
        "list_runs",
    ):
        bob.call(endpoint)
    assert SECRET not in f"{bob.values}{bob.choices}"
    assert [model for _, model in bob.choices["generate-model"]] == [
        "builtin/shakespeare",
        "builtin/tang",
        "builtin/copy",
        "public/0",
    ]


def test_every_endpoint_checks_who_is_asking(address, alice):
    """The session is Alice's, so Gradio's own check of menu choices lets her ids through. Ours must not."""
    thief, model, refusals = Client(address), alice.values["models-model"], set()
    for endpoint in [
        name for name, event in thief.endpoints.items() if event["backend_fn"] and event["inputs"]
    ]:
        for drawing in ("show_text", "show_train", "show_generate", "show_attention", "show_models"):
            thief.call(drawing, identity=alice.values["identity"])
        thief.values |= {
            name: "" for name, value in thief.values.items() if SECRET in str(value) and value != model
        }
        try:
            thief.call(endpoint, picked=model, identity="b" * 32, train_base=model)
        except Refused as refusal:
            refusals |= {endpoint} if "not yours" in str(refusal) else set()
        assert not [value for value in thief.values.values() if SECRET in str(value) and value != model], (
            endpoint
        )
    assert {
        "generate",
        "start_training",
        "choose_text",
        "remove_text",
        "download_model",
        "delete_model",
        "rename_model",
        "save_explorer",
    } <= refusals
    alice.call("show_models")
    assert SECRET in alice.text("models-table")


@pytest.mark.parametrize(
    "model", ["own/private", "own/../../private", "own/..", "openai-community/gpt2", "public/1"]
)
def test_paths_and_hub_names_are_not_models(address, model):
    with pytest.raises(Refused, match="not yours"):
        Client(address).call("pick_model", picked=model)


@pytest.mark.parametrize("identity", ["", "short", "../" * 10 + "ab"])
def test_a_guessable_identity_is_refused(address, identity):
    with pytest.raises(Refused, match="Reload"):
        Client(address, identity).call("show_models")


def test_published_models_are_read_only(address):
    client = Client(address)
    client.call("pick_model", picked="public/0")
    for endpoint in ("delete_model", "rename_model"):
        with pytest.raises(Refused, match="read-only"):
            client.call(endpoint)


def test_a_link_is_not_fetched_as_an_upload(address):
    client = Client(address)
    link = {"path": f"{address}/config", "meta": {"_type": "gradio.FileData"}}
    with pytest.raises(Refused, match="does not fetch links"):
        client.call("upload_text", text_upload=[link])


def test_a_visitors_downloads_do_not_pile_up(address):
    client, paths = Client(address), []
    client.call("pick_model", picked="builtin/copy")
    for _ in range(2):
        client.call("download_model")
        paths.append(Path(client.values["download"]["path"]))
    assert [path.exists() for path in paths] == [False, True]


def test_run_folders_are_not_served(address, tmp_path_factory):
    (file,) = tmp_path_factory.getbasetemp().glob("shared[0-9]*/runs/private/run.json")
    assert httpx.get(f"{address}/gradio_api/file={file}", trust_env=False).status_code == 403


@pytest.mark.parametrize(
    ("endpoint", "values", "limit"),
    [
        ("start_training", {"train_length": "custom", "train_seconds": "61"}, "limit here is 60"),
        ("start_training", {"setting_steps": "1000000"}, "limit here is 60"),
        ("start_training", {"setting_n_embd": "1024"}, "limit here is 4,000,000"),
        ("start_training", {"setting_batch_size": "4000"}, "limit here is 500 MB"),
        ("start_training", {"setting_block_size": "2048"}, "limit here is 256"),
        ("start_training", {"setting_n_layer": "9", "setting_n_head": "8"}, "72 heads"),
        ("start_training", {"setting_n_layer": "many"}, "must be a number"),
        ("generate", {"generate_text": "a" * 2001}, "limit here is 2,000"),
        ("generate", {"generate_max_new_tokens": 1001}, "1000"),
        ("paste_text", {"text_paste": "a" * 5_100_000}, "limit here is 5 MB"),
        ("paste_text", {"text_paste": "", "language": "zh"}, "至少需要"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_refusal_names_its_limit(address, endpoint, values, limit):
    client = Client(address)
    client.call("show_train")
    client.call("show_generate")
    with pytest.raises(Refused, match=limit):
        client.call(endpoint, **values)


def test_a_killed_worker_and_a_killed_app(tmp_path):
    def train_a_little(client):
        next(_ for _ in client.stream("follow_training") if "tokens/s" in client.text("train-status"))

    # Nothing listens at this proxy, so the app starts only if it goes around it.
    with running_app(tmp_path / "runs", HTTP_PROXY="http://127.0.0.1:9", http_proxy="http://127.0.0.1:9") as (
        address,
        app,
    ):
        client = Client(address)
        client.call("show_train")
        client.call("start_training")
        train_a_little(client)
        app.children()[0].kill()
        client = Client(address)
        client.call("follow_training")
        assert "ended from outside" in client.text("train-status")
        client.call("resume_training")
        train_a_little(client)
        workers = psutil.Process(app.pid).children()
        app.kill()
        assert wait_until(lambda: all(map(is_gone, workers)))
    with running_app(tmp_path / "runs") as (address, _):
        client = Client(address)
        client.call("follow_training")
        assert "Stopped and saved" in client.text("train-status")
