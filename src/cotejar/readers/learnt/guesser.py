"""The learnt weights at work: from texts to guesses, with no more of the encoder than each text needs."""

from collections.abc import Sequence
from typing import NamedTuple

from cotejar.models.encoder.model import Encoder
from cotejar.readers.learnt.chooser import Chooser
from cotejar.readers.learnt.decoding import Guess, assemble
from cotejar.readers.learnt.features import Familiarity, Page, encodings_of
from cotejar.readers.learnt.fields import Plan
from cotejar.readers.learnt.tagger import Floats, Tagger
from cotejar.schema.schema import Schema

# A quick guess with this chance stands.
_SURE = 0.98


class Guesser(NamedTuple):
    plan: Plan
    tagger: Tagger
    familiarity: Familiarity
    # A reader of the first format has none.
    chooser: Chooser | None = None
    # It needs only the encoder's first stage, which is a third of the work. A hard task has none.
    quick: Tagger | None = None

    @property
    def stages(self) -> int:
        """Those of the encoder that the full tagger and the chooser need."""
        return 3 if self.chooser else 2

    def guesses(
        self, pages: Sequence[Page], encoder: Encoder, schema: Schema, quick: dict[Page, Guess] | None = None
    ) -> list[Guess]:
        """`quick` are their `quick_guesses`, if those have been made."""
        found = self.quick_guesses(pages, encoder, schema) if quick is None else quick
        if rest := [page for page in pages if page not in found]:
            encoder.advance(encodings_of(rest, encoder), self.stages)
            chosen = self.chooser.scores(rest) if self.chooser else None
            found |= zip(rest, assemble(rest, scores_of(rest, self.tagger), chosen, self.plan, schema), strict=True)
        for page, guess in found.items():
            guess.strangeness = self.familiarity.strangeness(page)
        return [found[page] for page in pages]

    def quick_guesses(self, pages: Sequence[Page], encoder: Encoder, schema: Schema) -> dict[Page, Guess]:
        """Those that are sure."""
        if not (self.quick and pages):
            return {}
        encoder.advance(encodings_of(pages, encoder), 1)
        guesses = assemble(pages, scores_of(pages, self.quick), None, self.plan, schema)
        return {page: guess for page, guess in zip(pages, guesses, strict=True) if guess.chance >= _SURE}


def scores_of(pages: Sequence[Page], tagger: Tagger) -> Floats:
    return tagger.scores([page.encoding.vectors for page in pages], [page.keys for page in pages])
