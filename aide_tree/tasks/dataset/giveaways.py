"""Keeping from scripts the columns that would hand them the answer."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from aide_tree.errors import some
from aide_tree.tasks.dataset import formulas, several, timeline, words
from aide_tree.tasks.dataset.cells import MISSING, is_numeric, numbers, spread
from aide_tree.tasks.dataset.data import Data
from aide_tree.tasks.dataset.metrics import Array
from aide_tree.tasks.dataset.question import Question

SAMPLE_ROWS, MOST_TARGETS, LONGEST_SERIES = 5000, 20, 100_000
SHIFTS = (*range(-7, 0), *range(1, 32), 48, 52, 168, 364, 365)
_HOW_TO_KEEP = "List a column in task.keep to let scripts use it."


def withhold(data: Data, question: Question, keep: list[str], weight: str | None) -> tuple[Data, list[str]]:
    """The data as scripts may see it, and notes on what changed."""
    if question.listed:  # Scripts get a column for each of its labels instead.
        data = dataclasses.replace(data, train=data.train.drop(columns=question.listed[0]))
    train, notes = data.train, []
    needed = {
        *question.targets,
        question.id,
        question.time,
        question.group,
        weight,
        *(question.series or ()),
        *keep,
    }
    features = [name for name in train.columns if name not in needed]
    sample = train.sample(min(len(train), SAMPLE_ROWS), random_state=0)
    asked = [name for name in features if data.test is None or name in data.test]
    answers = [sample[target] for target in question.targets[:MOST_TARGETS]]
    answers += [several.combined(sample, question)] if question.marks else []
    recoded = _lists(sample, asked, question) if question.marks else _one_hot(sample, asked, question)
    recoded += [name for labels in answers for name in _copies(sample, asked, labels)]
    if copies := [name for name in asked if name in recoded]:
        notes.append(f"Withheld, as it is the target in another form: {some(copies)}. {_HOW_TO_KEEP}")
        data = dataclasses.replace(data, train=train.drop(columns=copies))
        asked = [name for name in asked if name not in copies]
    is_pure_forecast = data.test is None and question.horizon
    if data.test is None and not is_pure_forecast and not question.marks:
        # With a test file, what it holds is known by then, however well it predicts.
        computed = _computed(train, sample, question, asked, keep)
        for reason, names in computed.items():
            notes.append(f"Withheld, as {reason}: {some(names)}. {_HOW_TO_KEEP}")
            data = dataclasses.replace(data, train=data.train.drop(columns=names))
            asked = [name for name in asked if name not in names]
    if question.series is None:
        if question.time and data.test is None:
            notes.append(
                "The rows are single events, not evenly spaced series, so all their columns count as known."
            )
        return data, notes

    if is_pure_forecast:
        coming = timeline.next_rows(data.train, question)
        unknown = [name for name in asked if name not in coming]
        reason = "is not known ahead of time"
        if set(keep).isdisjoint(train.columns):  # Nobody can say what a kept column will hold.
            data = dataclasses.replace(data, test=coming, test_as_saved=coming, sample=None)
            notes.append(
                f"With no test file, the submission forecasts the next {question.horizon:,} periods."
            )
    else:
        shifted = {
            name
            for target in question.targets[:MOST_TARGETS]
            for name in (
                *_shifted_copies(train, question, target, asked),
                *_summaries(train, question, target, asked, lags=(0, 1)),
            )
        }
        unknown, reason = [name for name in asked if name in shifted], "is the target of another period"
    if unknown:
        notes.append(f"Kept from the rows to predict, as it {reason}: {some(unknown)}. {_HOW_TO_KEEP}")
    return dataclasses.replace(data, unknown=unknown), notes


def _computed(
    train: pd.DataFrame, sample: pd.DataFrame, question: Question, features: list[str], keep: list[str]
) -> dict[str, list[str]]:
    """Columns that hold a formula of the row's own target, by the reason to give."""
    found: dict[str, list[str]] = {}
    sample = sample[: 2 * formulas.ROWS]
    known = [name for name in dict.fromkeys([*features, *keep]) if name in sample]
    table = _numeric(sample, [name for name in known if name not in question.targets])
    for target in question.targets[:MOST_TARGETS]:
        ranks = [name for name in features if name in table and _is_rank(table[name], sample[target], train)]
        if 0 < len(ranks) < len(known):
            found[f"it numbers the rows in the order of {target!r}"] = ranks
            table = table.drop(columns=ranks)
        if not is_numeric(sample[target]) or sample[target].nunique() < 5:
            continue
        if names := _summaries(train, question, target, [name for name in features if name in table], [0]):
            found[f"it sums up {target!r} over rows that include its own"] = names
            table = table.drop(columns=names)
        # If the formula takes every column there is, to find it must be the task.
        while (terms := formulas.terms(table, numbers(sample[target]).to_numpy())) and len(terms) < len(
            known
        ):
            # Of price_per_area and area, only the first comes from the price.
            telling = {"per", *words.split(target)}
            derived = [name for name in terms if not telling.isdisjoint(words.split(name))] or terms
            if names := [name for name in derived if name not in keep]:
                found[f"{target!r} follows exactly from {some(terms)}"] = names
            table = table.drop(columns=names or derived)
    return found


def _is_rank(values: "pd.Series[float]", labels: "pd.Series[str]", train: pd.DataFrame) -> bool:
    """Such as a place in a league table, or the row numbers of a file that is sorted by class."""
    if not (len(values) >= 20 and 0 <= values.min() < values.max() <= 1.1 * len(train)):
        return False
    if (values % 1).any() or values.nunique() < 0.9 * len(values):
        return False
    labels = labels.iloc[values.argsort(kind="stable")]
    if (count := labels.nunique()) <= len(labels) / 10:
        return 1 < count == (labels != labels.shift()).sum()
    steps = np.diff(numbers(labels))
    return bool(max((steps >= 0).mean(), (steps <= 0).mean()) >= 0.99)


def _summaries(
    train: pd.DataFrame, question: Question, target: str, features: list[str], lags: Iterable[int]
) -> list[str]:
    """Judged on one series, the busiest. If time does not split the rows, they are taken as they come."""
    if not features or not is_numeric(train[target][:1000]):
        return []
    if not (question.time or any(timeline.looks_like_time(train[name]) for name in train.columns[:50])):
        return []
    rows = np.arange(max(0, len(train) - LONGEST_SERIES), len(train))
    if question.time:
        series, some_rows = timeline.series_of(train, question), spread(len(train), 20 * SAMPLE_ROWS)
        busiest = train[target].iloc[some_rows].groupby(series[some_rows]).nunique().idxmax()
        rows = np.flatnonzero(series == busiest)
        rows = rows[timeline.periods(train[question.time].iloc[rows]).argsort(kind="stable")]
    table, labels = (
        _numeric(train.iloc[rows[-formulas.PROBES :]], features),
        numbers(train[target].iloc[rows]),
    )
    return list(dict.fromkeys(name for lag in lags for name in formulas.summaries(table, labels, lag)))


def _numeric(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    values = pd.DataFrame({name: numbers(table[name]) for name in names}, table.index, dtype=float)
    return values.loc[:, values.notna().mean() >= 0.5]


def _copies(sample: pd.DataFrame, features: list[str], labels: "pd.Series[str]") -> Iterator[str]:
    """The same classes renamed, or the same numbers on another scale. A strong feature is neither."""
    codes, truth = pd.factorize(labels)[0], numbers(labels).to_numpy()
    is_quantity = codes.max() >= 20 and is_numeric(labels)
    with np.errstate(all="ignore"):
        scales = truth, np.log(truth), np.log1p(truth)
    for name in features:
        if is_quantity:
            values = numbers(sample[name]).to_numpy()
            if any(_correlation(values, scale) > 1 - 1e-7 for scale in scales):
                yield name
            continue
        own, spellings = pd.factorize(sample[name])
        if len(spellings) <= codes.max() + 1 + len(MISSING):
            present = ~spellings.isin(MISSING)[own]
            own, theirs = own[present], codes[present]
            counts = {len(np.unique(one)) for one in (own, theirs, own * len(labels) + theirs)}
            if len(own) >= 20 and len(counts) == 1 and 2 <= counts.pop() <= len(own) / 4:
                yield name


def _correlation(left: Array, right: Array) -> float:
    """Its size, on the rows where both are known; 0 if those are few."""
    both = np.isfinite(left) & np.isfinite(right)
    if both.sum() < 20:
        return 0
    left, right = left[both] - left[both].mean(), right[both] - right[both].mean()
    with np.errstate(all="ignore"):
        return float(abs(left @ right) / np.sqrt((left @ left) * (right @ right)))


def _one_hot(sample: pd.DataFrame, features: list[str], question: Question) -> list[str]:
    """Columns that each mark one class. One alone may be a true trait, as milk is of mammals."""
    labels, marking = sample[question.target], {}
    for name in features if len(question.classes) > 2 else ():
        if len(values := sample[name].unique()) == 2:
            for is_marked in (sample[name].eq(value) for value in values):
                if labels.eq(label := labels[is_marked].iloc[0]).equals(is_marked):
                    marking[name] = label
    return list(marking) if len(set(marking.values())) >= labels.nunique() - 1 else []


def _lists(sample: pd.DataFrame, features: list[str], question: Question) -> list[str]:
    """Columns that spell out each row's labels, in any order."""
    prefix = f"{question.listed[0]}=" if question.listed else ""
    labels = {target: target.removeprefix(prefix).lower() for target in question.targets[:MOST_TARGETS]}
    labels = {target: word for target, word in labels.items() if sample[target].nunique() == 2}
    return [
        name
        for name in features
        if sum(
            sample[name].str.lower().str.contains(word, regex=False).equals(sample[target].eq("1"))
            for target, word in labels.items()
        )
        > max(1, len(labels) / 2)
    ]


def _shifted_copies(train: pd.DataFrame, question: Question, target: str, features: list[str]) -> list[str]:
    """Such as yesterday's value: in a stretch of rows to predict, each would answer the row before it."""
    assert question.time
    series = timeline.series_of(train, question)
    order = np.lexsort((timeline.periods(train[question.time]), series))[-SAMPLE_ROWS:]
    table = train.iloc[order]

    def values_of(name: str) -> "pd.Series[float]":
        if not question.classes:
            return numbers(table[name])
        return pd.Series(pd.Index(question.classes).get_indexer(pd.Index(table[name])), dtype=float)

    def shifts_of(values: "pd.Series[float]") -> Array:
        return np.array([values.groupby(series[order]).shift(shift) for shift in SHIFTS])

    labels = values_of(target)
    shifted, ranks = shifts_of(labels), shifts_of(labels.rank())
    # Only where the target moved does agreeing with another period mean anything.
    telling = ~np.isnan(shifted) & (shifted != labels.to_numpy())
    counts, found = telling.sum(axis=1), []
    for name in features:
        cells = values_of(name)
        own, own_ranks = cells.to_numpy(), cells.rank().to_numpy()
        is_equal = ((shifted == own) & telling).sum(axis=1) > 0.9 * counts
        if any(
            is_equal[at]
            or (
                _correlation(own_ranks, ranks[at]) > 0.95  # A quick first cut.
                and _in_step(own, shifted[at])
                and not _in_step(own, labels.to_numpy())
            )
            for at in np.flatnonzero(counts >= 10)
        ):
            found.append(name)
    return found


def _in_step(cells: Array, labels: Array) -> bool:
    """Whether they rise and fall together, as a number does with its logarithm."""
    both = pd.DataFrame({"cells": cells, "labels": labels}).dropna()
    return both.nunique().min() > 20 and _correlation(*both.rank().to_numpy().T) > 0.9999
