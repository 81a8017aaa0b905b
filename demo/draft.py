"""The text being written on the Generate tab, and how it is shown."""

from dataclasses import dataclass, field
from itertools import groupby

from torch import Tensor

from demo import library, markup
from demo.markup import Markup, tag
from demo.visitors import Visitor
from nanogpt.analysis.copying import copied, copied_length
from nanogpt.language_model import LanguageModel, Prompt
from nanogpt.sampling import Choice

SHADES = (0.5, 0.2, 0.05)  # a token less likely than each of these is marked more strongly


@dataclass
class Draft:
    model_id: str
    prompt: Prompt
    choices: list[Choice] = field(default_factory=list)
    by_hand: int = 0  # the choices up to the last that the user made, which Generate goes on from
    stopped: bool = False
    _logits: tuple[object, Tensor] | None = None

    @property
    def tokens(self) -> list[int]:
        return self.prompt.tokens + [choice.token for choice in self.choices]

    def text(self, lm: LanguageModel) -> str:
        return self.prompt.text + "".join(lm.spell(self.prompt, self.written))

    def again(self) -> "Draft":
        """Without what Generate added last time."""
        kept = self.choices[: self.by_hand]
        return Draft(self.model_id, self.prompt, kept, len(kept))

    @property
    def written(self) -> list[int]:
        return [choice.token for choice in self.choices]

    def next_logits(self, lm: LanguageModel) -> Tensor:
        """Kept until the text or the model changes, so that a slider costs no forward pass."""
        moment = self.tokens, lm.info
        if self._logits is None or self._logits[0] != moment:
            self._logits = moment, lm.context(self.prompt, self.written).next_logits()
        return self._logits[1]

    def show(self, visitor: Visitor, lm: LanguageModel, colouring: str) -> Markup:
        choices = list(self.choices)  # Generate may be adding to them meanwhile
        notes, marks = [], [""] * len(choices)
        if colouring == "probability":
            marks = [f"shade-{sum(choice.probability < shade for shade in SHADES)}" for choice in choices]
            samples = zip((">50%", "20–50%", "5–20%", "<5%"), range(4), strict=True)
            key = [tag("span", f"key shade-{shade}", name) for name, shade in samples]
            notes.append(tag("p", "hint", visitor.say("generate.by_probability"), *key))
        elif colouring == "copied":
            marks, note = self._copied(visitor, choices)
            notes.append(markup.hint(note))
        if self.prompt.unknown:
            notes.append(
                markup.notice(visitor.say("note.unknown", characters=markup.visible(self.prompt.unknown)))
            )
        if not lm.model.config.causal_mask:
            notes.append(markup.notice(visitor.say("note.unmasked")))

        marked = zip(marks, lm.spell(self.prompt, [choice.token for choice in choices]), strict=True)
        spans = [
            tag("span", mark, "".join(piece for _, piece in run))
            for mark, run in groupby(marked, lambda pair: pair[0])
        ]
        output = tag("div", "writing", tag("b", "", self.prompt.text), *spans)
        invitation = None if choices else markup.hint(visitor.say("generate.empty"))
        return markup.join(
            [
                tag("div", "output", tag("div", "", output, invitation), tabindex=0),
                tag("div", "notes", *notes),
            ]
        )

    def _copied(self, visitor: Visitor, choices: list[Choice]) -> tuple[list[str], str]:
        dataset = library.training_text(visitor, library.find(visitor, self.model_id))
        if dataset is None:
            return [""] * len(choices), visitor.say("generate.no_training_text")
        length = copied_length(dataset.info.vocab_size)
        found = copied([choice.token for choice in choices], dataset.train, length)
        note = visitor.say("generate.by_copying", length=length, share=found.sum() / max(1, len(found)))
        return ["copied" if mark else "" for mark in found], note
