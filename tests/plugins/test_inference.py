"""Our statistics against scipy's and statsmodels'."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats import contingency_tables, inter_rater, multitest
from statsmodels.stats.power import TTestPower

from reasonlab.plugins.toolkit.stats import inference
from reasonlab.plugins.toolkit.stats.detection import detection


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def test_a_paired_contrast(rng):
    before = rng.random(30)
    after = before + rng.normal(0.05, 0.2, 30)

    ours, theirs = inference.paired(before.tolist(), after.tolist()), stats.ttest_rel(after, before)

    assert ours.p == pytest.approx(theirs.pvalue)
    assert [ours.difference.low, ours.difference.high] == pytest.approx(
        list(theirs.confidence_interval()), abs=1e-4
    )
    assert ours.d == pytest.approx(stats.ttest_ind(after, before).statistic * (2 / 30) ** 0.5)
    assert ours.power == pytest.approx(TTestPower().power(ours.dz, 30, 0.05))


def test_right_or_wrong_data_get_mcnemars_test(rng):
    before, after = rng.integers(2, size=(2, 60))
    table = [[np.sum((before == a) & (after == b)) for b in (0, 1)] for a in (0, 1)]

    assert inference.paired(before.tolist(), after.tolist()).p == pytest.approx(
        contingency_tables.mcnemar(table).pvalue
    )


def test_holm_pearson_and_fleiss(rng):
    ps, (xs, ys), votes = rng.random(7) ** 3, rng.random((2, 12)), rng.integers(3, size=(25, 4))
    (r, p), pearson = inference.correlation(xs.tolist(), ys.tolist()), stats.pearsonr(xs, ys)

    assert inference.holm(ps.tolist()) == pytest.approx(
        multitest.multipletests(ps, method="holm")[1]
    )
    assert [r.value, p, r.low, r.high] == pytest.approx([*pearson, *pearson.confidence_interval()])
    assert inference.fleiss_kappa(votes.tolist()) == pytest.approx(
        inter_rater.fleiss_kappa(inter_rater.aggregate_raters(votes)[0])
    )


def test_three_points_on_a_line_leave_any_correlation_possible():
    r, _ = inference.correlation([0, 0, 1], [0, 0, 1])

    assert (r.value, r.low, r.high) == pytest.approx((1, -1, 1))


def test_first_error_f1_is_the_harmonic_mean_of_exact_and_clean_accuracy():
    scores = detection(
        [(1, 1), (1, 0), (2, None), (0, 0), (None, None), (None, None), (None, None), (None, 3)]
    )

    assert scores["first_error_f1"].value == pytest.approx(stats.hmean([0.5, 0.75]))
    assert (scores["precision"].value, scores["recall"].value) == (0.75, 0.75)
