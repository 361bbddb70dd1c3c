import random

import pytest

from cotejar import InputError
from cotejar.evaluation.calibration import JudgedRecord, Point, calibrate, curve


def records(right, wrong, confidence=None):
    return [JudgedRecord(confidence, True)] * right + [JudgedRecord(confidence, False)] * wrong


def simulate(chance_of_wrong, count, rate, runs):
    """Calibrate on fresh samples whose confidences are uniform."""
    rng = random.Random(4)
    for _ in range(runs):
        confidences = [rng.random() for _ in range(count)]
        yield calibrate([JudgedRecord(c, rng.random() >= chance_of_wrong(c)) for c in confidences], rate, count)


def test_the_curve_counts_what_each_threshold_saves():
    judged = records(3, 0, 0.9) + records(1, 2, 0.5) + records(0, 1)
    assert curve(judged, (0.95, 0.9, 0.5, 0)) == [Point(0.95, 0, 0), Point(0.9, 3, 0), Point(0.5, 4, 2), Point(0, 4, 3)]


def test_a_model_just_over_the_limit_at_every_threshold_passes_at_most_one_time_in_twenty():
    assert sum(result.met for result in simulate(lambda _: 0.201, 300, 0.2, 600)) <= 0.05 * 600


def test_a_useful_confidence_gets_a_threshold_that_holds_and_saves_most_of_what_it_could():
    # Above a threshold t the true share of wrong records is 0.4 (1 - t), so 0.5 is the lowest that holds.
    thresholds = [result.threshold for result in simulate(lambda c: 0.8 * (1 - c), 600, 0.2, 300) if result.met]
    assert len(thresholds) > 0.8 * 300
    assert sum(threshold < 0.5 for threshold in thresholds) <= 0.05 * 300
    assert sorted(thresholds)[len(thresholds) // 2] < 0.7


def test_a_wrong_record_at_the_very_top_does_not_end_the_search():
    result = calibrate(records(0, 1, 1.0) + records(150, 0, 0.8) + records(10, 40, 0.3), 0.1, 201)
    assert (result.threshold, result.right, result.wrong) == (0.31, 150, 1)


def test_a_threshold_between_the_starting_points_is_found_too():
    assert calibrate(records(150, 0, 0.855) + records(0, 60, 0.805), 0.1, 210).threshold == 0.81
    assert calibrate(records(50, 0, 0.855) + records(0, 20, 0.805), 0.1, 70).verdict == "too_few_cases"


@pytest.mark.parametrize("confidence", [None, 0.9])
def test_flawless_cases_suffice_from_the_exact_bound_on(confidence):
    assert calibrate(records(59, 0, confidence), 0.05, 59).threshold == 0
    few = calibrate(records(58, 0, confidence), 0.05, 58)
    assert (few.verdict, few.threshold, few.cases_needed) == ("too_few_cases", None, 59)


def test_the_cases_needed_allow_for_errors_and_for_texts_that_give_no_record():
    few = calibrate(records(38, 2), 0.1, 80)
    assert few.verdict == "too_few_cases"
    assert f"{few.cases_needed} or so" in few.message
    saved = few.cases_needed // 2
    assert calibrate(records(saved - saved // 20, saved // 20), 0.1, few.cases_needed).met


@pytest.mark.parametrize(
    ("judged", "cases", "verdict"),
    [
        (records(140, 60, 0.9), 200, "model_too_weak"),
        (records(0, 6), 6, "model_too_weak"),
        ([], 200, "model_too_weak"),
        (records(4, 1), 5, "too_few_cases"),
        ([], 3, "too_few_cases"),
    ],
)
def test_a_failure_says_whether_more_cases_could_help(judged, cases, verdict):
    result = calibrate(judged, 0.1, cases)
    assert (result.verdict, result.threshold) == (verdict, None)
    assert ("too weak" if verdict == "model_too_weak" else "too few") in result.message


@pytest.mark.parametrize("rate", [0, 1, 5, -0.1, float("nan")])
def test_a_rate_is_a_share(rate):
    with pytest.raises(InputError, match=r"0\.05 for 5%"):
        calibrate([], rate, 0)
