import pytest

from demo.jobs.queue import Jobs
from demo.server.lab import Lab
from demo.server.limits import SHARED
from demo.server.visitors import Visitor
from nanogpt.support.device import Machine


@pytest.fixture
def lab(tmp_path):
    """A shared lab with no worker, so that whatever is queued stays queued."""
    return Lab(tmp_path / "runs", True, SHARED, Jobs([], 60, 60), Machine("cpu", "float32", 2))


@pytest.fixture
def visitor(lab):
    return Visitor(lab, "a" * 32, "en")
