"""The slider from random to trained, which moves along a run's snapshots."""

from demo.server.loaded import Loaded
from demo.server.visitors import Visitor
from demo.store.entries import Entry

MOMENTS = 7  # the slider's last stop; a run keeps at most eight snapshots


def snapshot_at(visitor: Visitor, entry: Entry, moment: int) -> Loaded | None:
    """None for a model that has no snapshots."""
    if not entry.run or not (steps := entry.run.snapshot_steps()):
        return None
    step = steps[round(min(1, max(0, moment / MOMENTS)) * (len(steps) - 1))]
    return visitor.lab.models.open(entry.run.snapshot_file(step))
