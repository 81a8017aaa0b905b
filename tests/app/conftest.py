import pytest

from demo.jobs import Jobs
from demo.lab import Lab
from demo.limits import SHARED
from demo.visitors import Visitor
from nanogpt.support.device import Machine


@pytest.fixture
def lab(tmp_path):
    """A shared lab with no worker, so that whatever is queued stays queued."""
    return Lab(tmp_path / "runs", True, SHARED, Jobs([], SHARED), Machine("cpu", "float32", 2))


@pytest.fixture
def visitor(lab):
    return Visitor(lab, "a" * 32, "en")
