import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from reasonlab.core import Column, estimate, mean_interval, wilson


@given(st.integers(1, 100_000).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))))
def test_a_rate_has_wilsons_interval(case):
    result = wilson(*case)

    assert (result.low, result.high) == pytest.approx(proportion_confint(*case, method="wilson"))
    assert 0 <= result.low <= result.value <= result.high <= 1


@pytest.mark.parametrize("n", [2, 3, 5, 8, 9, 12, 30, 1000])
def test_a_mean_has_students_interval(n):
    values = [math.sin(i) * 5 for i in range(n)]

    result = mean_interval(values)

    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (result.low, result.high) == pytest.approx(expected, abs=1e-4)


def test_missing_values_are_left_out_and_nothing_gives_no_estimate():
    assert estimate([1, math.nan, 0]) == wilson(1, 2)
    assert estimate([math.nan]).value is None


def test_a_rate_short_of_an_end_is_not_shown_as_that_end():
    show = Column("rate", percent=True).show

    assert [show(v)[0] for v in (0.0, 0.0001, 0.9999, 1.0)] == [
        "0.0%",
        "0.010%",
        "99.990%",
        "100.0%",
    ]
