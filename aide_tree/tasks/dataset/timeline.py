"""Time in a table: which column it is, which series run along it, and what comes next."""

import itertools
import re

import numpy as np
import pandas as pd

from aide_tree.errors import InputError
from aide_tree.tasks.dataset import words
from aide_tree.tasks.dataset.data import Data
from aide_tree.tasks.dataset.metrics import Array
from aide_tree.tasks.dataset.question import Question
from aide_tree.tasks.dataset.spelling import dates
from aide_tree.tasks.dataset.tables import is_numeric, numbers

USUAL_HORIZON = 12
MIN_SERIES_LENGTH = 8
_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.44, "quarter": 91.31, "year": 365.25}
_AHEAD = re.compile(rf"(?i)\b(?:next|coming) (?:(\w+) )?({'|'.join(_DAYS)})s?\b")
_COUNTS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]


def wants_forecast(data: Data, goal: str) -> bool:
    """A table of open, high, low and close prices is a forecast whatever the goal calls it."""
    is_prices = {"high", "low", "close"} <= {word for name in data.train for word in words.split(str(name))}
    return is_prices or bool(
        re.search(r"(?i)forecast|time.?series|future|tomorrow", goal) or _AHEAD.search(goal)
    )


def time_column(data: Data, features: list[str], goal: str) -> str | None:
    """The column in which the test rows come after the labelled ones."""
    finest, forecast = {}, wants_forecast(data, goal)
    for name in (name for name in features if _looks_like_time(data.train[name])):
        if (known := _moments(data.train[name])) is None or known.isna().any():
            continue
        if data.test is None:
            # Without a test file to go by, a number such as the hour of the day must not pass for the time.
            later = forecast and (dates(data.train[name]) is not None or known.is_monotonic_increasing)
        else:
            asked = _moments(data.test[name])
            later = asked is not None and (asked >= known.max()).mean() > 0.9 and asked.max() > known.max()
        if later and known.nunique() > 3:
            finest[name] = known.nunique()
    return max(finest, key=finest.__getitem__, default=None)


def periods(column: "pd.Series[str]") -> Array:
    """For each row, how many different moments come before its own."""
    moments = _moments(column)
    if moments is None or moments.isna().any():
        raise InputError(f"task.time: {column.name!r} must hold a date or a number in every row.")
    return np.unique(moments, return_inverse=True)[1]


def series_columns(train: pd.DataFrame, features: list[str], time: str) -> tuple[str, ...] | None:
    """The columns that tell the series apart: none for one series, and None if the rows are single events."""
    when, gaps = periods(train[time]), _gaps(train[time])
    if len(gaps) < MIN_SERIES_LENGTH or np.isclose(gaps, np.median(gaps), rtol=0.12).mean() < 0.6:
        return None
    codes = {name: pd.factorize(train[name])[0] for name in features if name != time}
    sizes = {name: code.max() + 1 for name, code in codes.items()}
    few = sorted(
        (name for name in codes if 1 < sizes[name] <= len(train) / MIN_SERIES_LENGTH), key=sizes.__getitem__
    )
    for count in range(4):
        for names in itertools.islice(itertools.combinations(few, count), 50):
            keys = pd.DataFrame({0: when} | {at: codes[name] for at, name in enumerate(names, 1)})
            # Each series has most periods, and none twice.
            if not keys.duplicated().any() and (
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
    if (ahead := _AHEAD.search(goal)) and dates(column) is not None:
        word = (ahead[1] or "one").lower()
        count = int(word) if word.isdecimal() else _COUNTS.index(word) + 1 if word in _COUNTS else None
        if count and (ahead[1] or not ahead[0].endswith("s")):
            return max(1, round(count * _DAYS[ahead[2].lower()] * 86_400 / float(np.median(_gaps(column)))))
    return max(1, min(USUAL_HORIZON, column.nunique() // 10))


def next_rows(train: pd.DataFrame, question: Question) -> pd.DataFrame:
    """A row for each series in each period to come, holding what is known of it today."""
    assert question.time and question.series is not None
    time, keys = question.time, list(question.series)
    if question.horizon > train[time].nunique():
        raise InputError(
            f"task.horizon: {question.horizon:,} periods is more than the table's whole history."
        )
    coming = pd.DataFrame({time: _next_moments(train[time], question.horizon)})
    if keys:
        steady = train.drop(columns=question.target).groupby(keys).nunique().max().le(1)
        coming = coming.merge(train[[*keys, *steady.index[steady]]].drop_duplicates(keys), how="cross")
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


def _looks_like_time(column: "pd.Series[str]") -> bool:
    named = re.search(r"(?i)time|date|year|quarter|month|week|day|hour|period|step|season", str(column.name))
    return bool(named) or dates(column[:20]) is not None


def _moments(column: "pd.Series[str]") -> "pd.Series[float] | None":
    if (times := dates(column)) is not None:
        return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return numbers(column) if is_numeric(column) else None


def _gaps(column: "pd.Series[str]") -> Array:
    return np.diff(np.unique(np.asarray(_moments(column.drop_duplicates()))))


def _next_moments(column: "pd.Series[str]", count: int) -> list[str]:
    gap = float(np.median(_gaps(column)))
    if (times := dates(column)) is None:
        return [f"{numbers(column).max() + gap * step:.15g}" for step in range(1, count + 1)]
    seen = pd.DatetimeIndex(times.unique()).sort_values()
    working_days = gap == 86_400 and seen.day_of_week.max() < 5
    step = "B" if working_days else pd.infer_freq(seen[-MIN_SERIES_LENGTH:]) or pd.Timedelta(seconds=gap)
    coming = pd.date_range(seen[-1], periods=count + 1, freq=step)[1:]
    return [text[: min(len(column.iloc[0]), 19)] for text in coming.strftime("%Y-%m-%d %H:%M:%S")]
