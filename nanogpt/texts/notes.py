"""What a user should know of a prepared text."""

from nanogpt.support.messages import say
from nanogpt.texts.dataset import TextInfo

REPEATED = 0.3  # of the validation split; with more of it trained on, its loss no longer tests anything


def notes_on(text: TextInfo, language: str = "en") -> list[str]:
    """What was done to a text on the way in, and what will limit a model of it."""
    applies = {
        "damaged": text.damaged,
        "column": text.column and not text.pairs,
        "pair_columns": text.column and text.pairs,
        "free_text": text.pairs and text.pairs.free_text,
        "shuffled": text.shuffled,
        "repeated": text.repeated > REPEATED,
        "tiny": text.tiny,
    }
    return [say(f"note.{note}", language, **vars(text)) for note in applies if applies[note]]


def note_on_context(text: TextInfo, asked: int, block_size: int, language: str = "en") -> str | None:
    """If a run's context is shorter than was asked for, or than its examples."""
    if text.pairs and text.pairs.longest > block_size + 1:
        return say("note.long_examples", language, longest=text.pairs.longest, block_size=block_size)
    return (
        say("note.context_cut", language, asked=asked, block_size=block_size) if asked > block_size else None
    )
