"""Installing, starting and deploying, on machines unlike the developer's."""

import ast
import json
import os
import re
import subprocess
import sys
import urllib.request

import httpx
import pytest
from huggingface_hub import HfApi
from packaging.requirements import Requirement

from benchmarks.harness import Client, Refused, free_port, running_app
from demo.server import network
from nanogpt.support import proxies
from scripts.deploy import deploy
from tests.helpers import ROOT
from tests.stand_ins import Quiet, serving

LINES = re.sub("#.*", "", (ROOT / "requirements.txt").read_text()).split()
REQUIREMENTS = {requirement.name: requirement.specifier for requirement in map(Requirement, LINES)}


def test_every_import_is_declared():
    imported = set()
    for path in [*ROOT.glob("nanogpt/**/*.py"), *ROOT.glob("demo/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.split(".")[0])
    published_as = {"PIL": "pillow", "markdown_it": "markdown-it-py"}
    packages = {published_as.get(name, name) for name in imported - sys.stdlib_module_names}
    assert packages - REQUIREMENTS.keys() == {"nanogpt", "demo", "spaces"}  # a ZeroGPU Space brings `spaces`


def test_every_requirement_is_capped():
    assert all(any(clause.operator == "<" for clause in specifier) for specifier in REQUIREMENTS.values())


def test_a_space_gets_the_tested_gradio():
    assert (
        re.search(r"sdk_version: (.*)", (ROOT / "README.md").read_text("utf-8"))[1] in REQUIREMENTS["gradio"]
    )


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """A private app, with SOCKS proxies set at which nothing listens, and a broken `tokenizers`."""
    folder, port = tmp_path_factory.mktemp("starting"), free_port()
    (folder / "tokenizers.py").write_text("raise ImportError('no trainers')")
    variables = {
        "all_proxy": f"socks://127.0.0.1:{port}",
        "https_proxy": f"socks5://127.0.0.1:{port}",
        "http_proxy": f"socks4://127.0.0.1:{port}",
        "PYTHONPATH": str(folder),
    }
    with running_app(folder / "runs", **variables) as (address, _):
        yield address


def test_a_broken_library_spoils_only_what_needs_it(address):
    client = Client(address)
    client.finish("train", "start", length="steps", steps="2")
    assert "Finished" in client.text("train-status")
    with pytest.raises(Refused, match=r"no trainers.*pip install"):
        client.act("train", "start", settings={"tokenizer": "bpe"})


@pytest.mark.parametrize("path", ["/", "/config", "/gradio_api/queue/data"])
@pytest.mark.parametrize(
    "headers",
    [{"Host": "lab.example.org"}, {"X-Forwarded-For": "192.0.2.1"}, {"Forwarded": "for=192.0.2.1"}],
    ids=str,
)
def test_a_private_app_refuses_what_comes_through_a_tunnel(address, path, headers):
    response = httpx.get(address + path, headers=headers, trust_env=False)
    assert response.status_code == 403
    assert response.text.count("--classroom") == 2  # in both languages


@pytest.mark.parametrize("host", ["localhost:7860", "127.0.0.1", "[::1]:7860"])
def test_it_answers_to_this_machines_own_names(address, host):
    assert httpx.get(f"{address}/config", headers={"Host": host}, trust_env=False).status_code == 200


def test_a_system_proxy_still_serves_the_hub(monkeypatch):
    def as_on_windows():
        return urllib.request.getproxies_environment() or {"https": "http://127.0.0.1:7890"}

    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(proxies, "getproxies", as_on_windows)
    proxies.adopt_proxies()
    network.bypass_proxy("127.0.0.1")
    assert as_on_windows()["https"] == "http://127.0.0.1:7890"
    assert "127.0.0.1" in as_on_windows()["no"]


class Commits(Quiet):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.received += body.decode()
        answer = {
            "commitUrl": f"http://127.0.0.1:{self.server.server_port}/spaces/me/lab/commit/1",
            "commitOid": "1",
        }
        if "preupload" in self.path:
            usual = {"uploadMode": "regular", "shouldIgnore": False}
            answer = {"files": [usual | {"path": file["path"]} for file in json.loads(body)["files"]]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


def test_deploying_sends_tracked_files_and_no_word_of_the_rest(tmp_path):
    for name in ("app.py", ".gitattributes", ".python-version", "diary.txt"):
        (tmp_path / name).write_text("# one line\n")
    for command in (["init", "-q"], ["add", "app.py", ".gitattributes", ".python-version"]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    with serving(Commits, received="") as hub:
        deploy("me/lab", tmp_path, HfApi(hub.address, token="stand-in"))
    assert set(re.findall(r'"path": ?"([^"]*)"', hub.received)) == {"app.py"}
