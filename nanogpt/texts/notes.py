"""What a user should know of a prepared text."""

from nanogpt.support.messages import say
from nanogpt.texts.dataset import TextInfo

REPEATED = 0.3  # of the validation split; with more of it trained on, its loss no longer tests anything


def notes_on(text: TextInfo, language: str = "en") -> list[str]:
    """What was done to a text on the way in, and what will limit a model of it."""
    applies = {
        "damaged": text.damaged,
        "column": text.column,
        "shuffled": text.shuffled,
        "repeated": text.repeated > REPEATED,
        "tiny": text.tiny,
    }
    return [say(f"note.{note}", language, **vars(text)) for note in applies if applies[note]]
