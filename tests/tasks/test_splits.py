import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.splits import split


def make(rows, count, seed, units=None, **kind):
    rng = np.random.default_rng(seed)
    unit = rng.permutation(np.arange(rows) % (units or rows))
    truth = (rng.random(rows) < 0.1).astype(int)
    question = Question("y", "id", "accuracy", ("0", "1"), "label", ("y",), **kind)
    return split(pd.DataFrame({"unit": unit.astype(str)}), question, truth, count, seed), unit, truth


@given(
    rows=st.integers(10, 900),
    count=st.integers(1, 8),
    seed=st.integers(0, 99),
    units=st.integers(3, 200),
    kind=st.sampled_from([{}, {"group": "unit"}, {"time": "unit"}]),
)
def test_no_row_group_or_future_leaks(rows, count, seed, units, kind):
    made, unit, _ = make(rows, count, seed, units, **kind)
    assert 0 < len(made.held) == len(set(made.held))
    assert set(made.held).isdisjoint(made.sealed)
    assert any(fold.carries for fold in made.folds)
    for fold in made.folds:
        unseen = np.concatenate([fold.held, made.sealed])
        assert len(fold.train)
        assert set(fold.train).isdisjoint(unseen)
        if "group" in kind:
            assert set(unit[fold.train]).isdisjoint(unit[unseen])
        if "time" in kind:
            assert (unit[unseen] > unit[fold.train].max()).all()
            assert not (fold.carries and len(fold.held))


@given(
    periods=st.integers(6, 120),
    series=st.integers(1, 8),
    horizon=st.integers(1, 40),
    count=st.integers(1, 12),
)
def test_a_forecast_is_fitted_on_its_past_and_reaches_no_further_than_its_horizon(
    periods, series, horizon, count
):
    made, period, _ = make(periods * series, count, 0, periods, time="unit", horizon=horizon)
    assert 0 < len(made.held) == len(set(made.held) - set(made.sealed))
    for fold in made.folds:
        ahead = period[made.sealed if fold.carries else fold.held] - period[fold.train].max()
        assert ((ahead > 0) & (ahead <= horizon)).all()


@settings(max_examples=50)
@given(
    distinct=st.integers(30, 400), copied=st.integers(3, 30), count=st.integers(1, 8), seed=st.integers(0, 99)
)
def test_copies_of_a_row_stay_on_one_side(distinct, copied, count, seed):
    row = np.random.default_rng(seed).permutation([*range(distinct), *range(copied)])
    table = pd.DataFrame({name: row.astype(str) for name in "abc"})
    made = split(table, Question("y", "id", "rmse", (), "value", ("y",)), np.sin(row), count, seed)
    for fold in made.folds:
        assert set(row[fold.train]).isdisjoint(row[np.concatenate([fold.held, made.sealed])])


def test_folds_are_stratified_and_cover_every_unsealed_row():
    made, _, truth = make(1000, 5, 0)
    rare = [truth[fold.held].sum() for fold in made.folds]
    assert max(rare) - min(rare) <= 1
    assert (len(made.sealed), len(made.held)) == (100, 900)
    assert truth[made.sealed].sum() == pytest.approx(truth.sum() / 10, abs=1)


def test_small_tables_have_no_rows_to_spare():
    assert len(make(200, 5, 0)[0].sealed) == 0


def test_the_seed_fixes_the_folds():
    assert list(make(500, 5, 1)[0].held) == list(make(500, 5, 1)[0].held) != list(make(500, 5, 2)[0].held)
