"""What a run's curves mean, as the key of a sentence."""

from statistics import fmean

from nanogpt.runs.events import Finished, History
from nanogpt.runs.folder import RunRecord
from nanogpt.texts.notes import REPEATED

LITTLE_TEXT = 30_000  # tokens
MASTERED = 0.95  # an accuracy


def verdict(record: RunRecord, history: History) -> str | None:
    """None if it is too early to say."""
    reason = history.ending.reason if isinstance(history.ending, Finished) else None
    if reason == "diverged":
        return "diverged"
    if not record.model.causal_mask:
        return "cheating"
    if record.text.has_right_answers:
        return _on_answers(history.ending) if isinstance(history.ending, Finished) else None
    losses = [evaluation.val_loss for evaluation in history.evaluations]
    if len(losses) < 3 or not history.progress:
        return None

    train_loss = fmean(progress.train_loss for progress in history.progress[-3:])
    counting = record.text.baselines
    if min(train_loss, *losses) > 0.98 * min(losses[0], counting.frequencies):
        return None if reason == "stopped" else "not_learned"
    if record.text.repeated > REPEATED:
        return "repeated"
    if record.recites:
        return "reciting" if train_loss < 0.5 * losses[-1] else "tiny"

    gain = min(losses[: max(1, len(losses) * 2 // 3)]) - losses[-1]  # over the last third
    improving = gain > 0.005 * losses[-1]
    parted = train_loss < 0.9 * losses[-1]  # it does much better on what it has seen
    if parted and record.text.train_tokens < LITTLE_TEXT and (reason == "memorising" or not improving):
        return "too_little_text"
    if parted and not improving:
        return "memorising"
    if reason == "memorising":  # a run may end before its loss turns up
        return "exhausted"
    if improving:
        return "improving"
    # A larger model is no help to one that has yet to learn which token follows which.
    return "levelled" if min(losses) < counting.pairs else "stalled"


def _on_answers(ending: Finished) -> str:
    unseen, seen = ending.accuracy or 0, ending.train_accuracy or 0
    if unseen >= MASTERED:
        return "learned_rule"
    if seen > unseen + 0.25:
        return "memorised_answers"
    return "partly_right" if unseen >= 0.1 else "mostly_wrong"
