import math

import pytest

from cotejar.evaluation.calibration import at_most, share


@pytest.mark.parametrize("rate", [0.01, 0.3, 0.5, 0.97])
def test_the_tail_equals_the_plain_sum(rate):
    for count in range(61):
        plain = sum(math.comb(60, k) * rate**k * (1 - rate) ** (60 - k) for k in range(count + 1))
        assert at_most(count, 60, rate) == pytest.approx(plain, rel=1e-9)


def test_each_end_of_an_interval_leaves_a_tail_of_two_and_a_half_percent():
    interval = share(7, 40)
    assert at_most(7, 40, interval.high) == pytest.approx(0.025)
    assert 1 - at_most(6, 40, interval.low) == pytest.approx(0.025)


def test_intervals_at_the_extremes():
    assert (share(0, 10).low, share(0, 10).high) == (0, pytest.approx(1 - 0.025**0.1))
    assert (share(0, 0).value, share(0, 0).low, share(0, 0).high) == (None, 0, 1)
