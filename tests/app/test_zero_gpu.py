"""The real `spaces` package, against a stand-in for ZeroGPU's scheduler on loopback."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlparse

import pytest

from benchmarks.harness import Client, running_app

pytestmark = pytest.mark.skipif(sys.version_info >= (3, 15), reason="`spaces` needs an older Python")

# `spaces` expects a GPU to attach. Here, its forked worker trains on the CPU.
NO_REAL_GPU = """
import sys
if "-c" not in sys.orig_argv:  # the server alone: the process for chores never imports `spaces`
    import torch
    torch.version.cuda = torch.version.cuda or "12.8"
    torch._C._cuda_init = getattr(torch._C, "_cuda_init", None)
    torch.cuda._is_in_bad_fork = bool
    import spaces.zero.torch as gpu
    gpu.init = gpu.move = lambda *_, **__: None
"""
GRANT = {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "none", "allowToken": "token"}


class Scheduler(BaseHTTPRequestHandler):
    def do_POST(self):
        url, status, answer = urlparse(self.path), 200, GRANT
        self.server.calls[url.path] = parse_qs(url.query)
        if url.path == "/schedule" and self.server.spent:
            status, answer = 429, {"left": 0, "wait": 3600}
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


@pytest.fixture
def scheduler():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scheduler) as server:
        server.calls, server.spent = {}, True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def generate(client):
    client.finish("generate", "generate", max_new_tokens=5)
    return len(client.states["generate"]["draft"]["tokens"]) == 5


@pytest.mark.skipif(sys.platform != "linux", reason="ZeroGPU forks")
def test_a_spent_quota_is_explained_and_the_run_resumes_on_the_gpu(tmp_path, scheduler):
    (tmp_path / "sitecustomize.py").write_text(NO_REAL_GPU)
    (tmp_path / "cgroup").write_text("0::/space\n")
    variables = {
        "PYTHONPATH": str(tmp_path),
        "CUDA_VISIBLE_DEVICES": "",
        "SPACE_ID": "example/nanogpt-lab",
        "SPACES_ZERO_GPU": "true",
        "SPACES_ZERO_DEVICE_API_URL": f"http://127.0.0.1:{scheduler.server_port}",
        "ZEROGPU_OFFLOAD_DIR": str(tmp_path / "offload"),
        "ZEROGPU_PROC_SELF_CGROUP_PATH": str(tmp_path / "cgroup"),
        "ZEROGPU_MMAP_AUTOPRUNE_PATTERN": str(tmp_path / "nothing"),
    }
    with running_app(tmp_path / "runs", **variables) as (address, _):
        assert "/startup-report" in scheduler.calls
        client = Client(address)
        client.http.headers["x-ip-token"] = "a.e30.c"
        client.finish("train", "start", length="steps", steps="3")
        assert "quota" in client.text("train-status")
        scheduler.spent = False
        client.finish("train", "resume")
        assert "Finished: 3 steps" in client.text("train-status")
        client.act("inside", view="step", phase="afterwards")  # an optimiser in the server would start CUDA
        assert "→" in str(client.view["inside-chart"])
        with ThreadPoolExecutor(30) as pool:
            assert all(pool.map(generate, [Client(address) for _ in range(30)]))
    assert scheduler.calls["/schedule"]["token"] == ["a.e30.c"]
    assert (
        int(scheduler.calls["/schedule"]["durationSeconds"][0]) <= 25
    )  # of an anonymous visitor's 120 a day
    assert "/release" in scheduler.calls
