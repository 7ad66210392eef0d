"""Time in a table: which column it is, which series run along it, and what comes next."""

import itertools
import re

import numpy as np
import pandas as pd

from aide_tree.errors import InputError
from aide_tree.tasks.dataset import words
from aide_tree.tasks.dataset.cells import is_numeric, numbers
from aide_tree.tasks.dataset.data import Data
from aide_tree.tasks.dataset.metrics import Array
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.spelling import dates

USUAL_HORIZON = 12
MIN_SERIES_LENGTH = 8
_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.44, "quarter": 91.31, "year": 365.25}
_AHEAD = re.compile(
    rf"(?i)\b(?:next|coming) (?:(\w+) )?(trading |business |working )?({'|'.join(_DAYS)})s?\b"
)
_FORECAST = re.compile(r"(?i)(?:^|[.:\n]\s*|\b(?:to|and|please) )forecast\b|\bforecasting\b|\btime.?series\b")
_TIME_WORDS = {"time", "timestamp", "date", "datetime", "period", "step", "season", *_DAYS}
_COUNTS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]


def is_pure_forecast(data: Data, target: str, goal: str) -> bool:
    """Whether, with no test file to go by, a row to predict has nothing known but its time and series."""
    *named, last = words.split(target) or [""]
    siblings = {" ".join(words.split(name)) for name in data.train.columns}
    if (
        last in ("open", "high", "low", "close")
        and {" ".join([*named, end]) for end in ("high", "low")} <= siblings
    ):
        return True  # Whatever the goal says, a day's high is not known before its close.
    inputs = " ".join(re.findall(r"(?i)\b(?:from|using|given|based on)\b([^.]*)", goal))
    others = [name for name in data.train.columns if name != target and not looks_like_time(data.train[name])]
    # A target such as next_day_sales looks ahead by itself, so the rest of its row is the present.
    looks_ahead = not {"next", "tomorrow", "future", "ahead"}.isdisjoint([*named, last])
    return (
        _speaks_of_future(goal)
        and not looks_ahead
        and not words.columns_mentioned(inputs, others)
        and is_numeric(data.train[target])
        and data.train[target].nunique() > 2
    )


def time_column(data: Data, features: list[str], target: str, goal: str) -> str | None:
    """The column in which the test rows come after the labelled ones."""
    finest, pure = {}, data.test is None and is_pure_forecast(data, target, goal)
    if data.test is None and not (pure or _speaks_of_future(f"{goal} {' '.join(words.split(target))}")):
        return None
    for name in (name for name in features if looks_like_time(data.train[name])):
        if (known := moments(data.train[name])) is None or known.isna().any():
            continue
        if data.test is None:
            # A number that comes round again, such as the hour of the day, must not pass for the time.
            later = dates(data.train[name]) is not None or known.is_monotonic_increasing or known.min() > 1000
        else:
            asked = moments(data.test[name])
            later = asked is not None and (asked >= known.max()).mean() > 0.9 and asked.max() > known.max()
        if later and known.nunique() > 3:
            finest[name] = known.nunique()
    if pure and not finest and _FORECAST.search(goal):
        raise InputError(
            "A forecast needs a column of dates or periods. Name it in task.time, or set that to none."
        )
    return max(finest, key=finest.__getitem__, default=None)


def periods(column: "pd.Series[str]") -> Array:
    """For each row, how many different moments come before its own."""
    when = moments(column)
    if when is None or when.isna().any():
        raise InputError(f"task.time: {column.name!r} must hold a date or a number in every row.")
    return pd.factorize(when, sort=True)[0]


def series_columns(train: pd.DataFrame, features: list[str], time: str) -> tuple[str, ...] | None:
    """The columns that tell the series apart: none for one series, and None if the rows are single events."""
    when, gaps = periods(train[time]), _gaps(train[time])
    if len(gaps) < MIN_SERIES_LENGTH or np.isclose(gaps, np.median(gaps), rtol=0.12).mean() < 0.6:
        return None
    most = len(train) / MIN_SERIES_LENGTH
    codes, sizes = {}, {}
    for name in (name for name in features if name != time):
        code, values = pd.factorize(train[name])
        if 1 < len(values) <= most and len(values) * len(gaps) < 3 * len(train):
            codes[name], sizes[name] = code.astype(np.min_scalar_type(len(values))), len(values)
    latest, twice = np.flatnonzero(when >= np.quantile(when, 0.95)), max(1, len(train) / 100)
    for count in range(4):
        for names in itertools.islice(
            itertools.combinations(sorted(codes, key=sizes.__getitem__), count), 50
        ):
            keys = pd.DataFrame(dict(enumerate([when, *map(codes.get, names)])), copy=False)
            # Each series has most periods, and hardly any twice. The latest rows rule out most choices.
            if all(part.duplicated().sum() <= twice for part in (keys.iloc[latest], keys)) and (
                not names or len(keys.drop(columns=0).drop_duplicates()) * len(gaps) < 3 * len(train)
            ):
                return names
    return None


def horizon(data: Data, time: str, goal: str) -> int:
    """How many periods ahead the user wants to see."""
    if data.test is not None:
        return data.test[time].nunique()
    column = data.train[time]
    if "tomorrow" in goal.lower():
        goal += " next day"
    if ahead := _AHEAD.search(goal):
        word, unit = (ahead[1] or "one").lower(), ahead[3].lower()
        count = int(word) if word.isdecimal() else _COUNTS.index(word) + 1 if word in _COUNTS else None
        if count and (ahead[1] or not ahead[0].endswith("s")):
            if ahead[2] or (dates(column) is None and unit in words.split(time)):
                return count
            if dates(column) is not None:
                return max(1, round(count * _DAYS[unit] * 86_400 / float(_gaps(column).mean())))
    return max(1, min(USUAL_HORIZON, column.nunique() // 10))


def next_rows(train: pd.DataFrame, question: Question) -> pd.DataFrame:
    """A row for each series in each period to come, holding what is known of it today."""
    assert question.time and question.series is not None
    time, keys = question.time, list(question.series)
    if question.horizon > train[time].nunique():
        raise InputError(
            f"task.horizon: {question.horizon:,} periods is more than the table's whole history."
        )
    if parts := [
        name for name in keys if not {"month", "quarter", "week", "day"}.isdisjoint(words.split(name))
    ]:
        raise InputError(f"{time!r} and {parts[0]!r} each hold part of the date. Join them in one column.")
    coming = pd.DataFrame({time: _next_moments(train[time], question.horizon)})
    if keys:
        steady = train.drop(columns=question.target).groupby(keys).nunique().max().le(1)
        when = periods(train[time])
        alive = train[
            when > when.max() - max(question.horizon, when.max() / 10)
        ]  # Not those that have ended.
        coming = coming.merge(alive[[*keys, *steady.index[steady]]].drop_duplicates(keys), how="cross")
    if question.id in train and question.id not in coming:
        last = numbers(train[question.id]).max(skipna=False)
        count = range(1, len(coming) + 1)
        coming[question.id] = [f"next_{at}" if np.isnan(last) else str(int(last) + at) for at in count]
    return coming


def series_of(train: pd.DataFrame, question: Question) -> Array:
    """For each row, the number of its series."""
    keys = list(question.series or ())
    return train.groupby(keys).ngroup().to_numpy() if keys else np.zeros(len(train), int)


def last_values(train: pd.DataFrame, question: Question, known: Array, asked: Array) -> Array:
    """The forecast to beat: each series stays where it was last seen."""
    assert question.time
    known, series = known[periods(train[question.time])[known].argsort()], series_of(train, question)
    last = numbers(train[question.target]).iloc[known].groupby(series[known]).last()
    return last.reindex(series[asked]).fillna(last.mean()).to_numpy()[:, None]


def _speaks_of_future(goal: str) -> bool:
    return bool(_FORECAST.search(goal) or _AHEAD.search(goal) or re.search(r"(?i)\btomorrow\b", goal))


def looks_like_time(column: "pd.Series[str]") -> bool:
    return not _TIME_WORDS.isdisjoint(words.split(str(column.name))) or dates(column[:20]) is not None


def moments(column: "pd.Series[str]") -> "pd.Series[float] | None":
    if (times := dates(column)) is not None:
        return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return numbers(column) if is_numeric(column) else None


def _gaps(column: "pd.Series[str]") -> Array:
    return np.diff(np.unique(np.asarray(moments(column.drop_duplicates()))))


def _next_moments(column: "pd.Series[str]", count: int) -> list[str]:
    gap = float(np.median(_gaps(column)))
    if (times := dates(column)) is None:
        return [f"{numbers(column).max() + gap * step:.15g}" for step in range(1, count + 1)]
    text = column.iloc[int(times.argmax())]
    last, months = pd.Timestamp(text), round(gap / 86_400 / _DAYS["month"])
    step: pd.DateOffset | pd.offsets.BaseOffset | pd.Timedelta = pd.Timedelta(seconds=gap)
    if gap >= 28 * 86_400 and len(set(_gaps(column))) > 1:  # Months differ in length.
        step = pd.offsets.MonthEnd(months) if last.is_month_end else pd.DateOffset(months=months)
    elif gap == 86_400 and times.dt.day_of_week.max() < 5:
        step = pd.offsets.BusinessDay()
    coming = (last + step * ahead for ahead in range(1, count + 1))
    return [str(moment) if last.tz else str(moment)[: len(text)] for moment in coming]
