"""The constants that correct one model's habits on a form. docs/measurements.md tells how they were chosen."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Profile:
    """The defaults are neutral: they hold what is true of texts, and assume no habit of the model."""

    # The confidence from which a record is saved.
    threshold: float = 0.6

    # Factors on the model's probabilities, as it chooses a value.
    taken_words: float = 0.02  # words seldom belong to two fields
    left_null: float = 1.0  # under 1 for a model that says null too readily
    early_end: float = 1.0  # or that ends a copy too soon
    lead_in: float = 0.5  # a short word of its own before a copy, as in "a las 6" for "para las 6"
    invented: float = 0.1  # wanting words that the text lacks speaks for null
    other_cut: float = 0.3  # the same words with more or fewer at an end are a lesser rival than other words
    # A copy that is under way shares the probability of the tokens that it can't take, up to this factor.
    most_rescaling: float = 4.0

    # Factors on the odds that a text holds a record: for any text, and for one that has every required value.
    record_odds: float = 1.0
    whole_record_odds: float = 1.0
    # And where no value is required, so that a text which passes by mistake mostly ends with nothing filled in.
    optional_record_odds: float = 1.0
    # Under this chance, a text that lacks a required value is about something else, and no faulty record.
    sure_of_faulty_record: float = 0.8

    # A flag under this confidence is asked again, to see how far the model leans to false.
    sure_of_flag: float = 0.0
    # In log-odds: how far to false an unmentioned flag belongs, how much of any more is undone, and a factor.
    fair_leaning: float = 1.0
    leaning_removed: float = 0.8
    flag_boldness: float = 1.0

    # A copied value under this confidence is asked again, for its field. Its first odds count, to this power.
    sure_of_field: float = 0.0
    first_word: float = 0.15

    # The chance of a record from which unused clauses are read, and the confidence that makes them a second record.
    worth_reading: float = 0.75
    sure_of_another: float = 0.5


NEUTRAL = Profile()
SMOLLM2 = Profile(
    left_null=0.5, early_end=0.5, record_odds=2.0, whole_record_odds=2.0, sure_of_flag=0.98, flag_boldness=2.0
)
SMOLLM3 = Profile(
    threshold=0.75,
    left_null=0.15,
    early_end=0.5,
    record_odds=4.0,
    optional_record_odds=16.0,
    sure_of_faulty_record=0.89,
    sure_of_flag=0.98,
    flag_boldness=2.0,
    sure_of_field=0.999,
    worth_reading=0.85,
)

_BY_NAME = {"smollm2": SMOLLM2, "smollm3-3b": SMOLLM3}


def profile_of(weights: str) -> Profile:
    """By the name of a repository or a file."""
    return next((profile for name, profile in _BY_NAME.items() if name in weights.lower()), NEUTRAL)
