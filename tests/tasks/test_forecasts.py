import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import aide, houses, kaggle_folder, load_task, nodes, script, search

from aide_tree import Experiment, InputError


def shops(days=140):
    """Two shops with a weekly pattern, in no order. The number of visitors is known only afterwards."""
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=days)}).merge(
        pd.DataFrame({"shop": ["A", "B"], "floor": [100, 300]}), how="cross"
    )
    noise = np.random.default_rng(0).normal(size=(2, len(table)))
    table["sales"] = (table.floor + 10 * table.day.dt.day_of_week + noise[0]).round(2)
    return table.assign(visitors=(table.sales + 5 * noise[1]).round()).sample(frac=1, random_state=0)


def test_the_bitcoin_example_shows_the_last_value_beside_its_score():
    goal = "goal=Build a time series forecasting model for bitcoin close price."
    done = aide("data_dir=example_tasks/bitcoin_price", goal, "eval=RMSLE", "agent.steps=3")
    assert "the last known value" in done.stdout
    assert "horizon of 12 periods" in done.stdout
    run = "logs/0-bitcoin_price"
    result = json.loads(aide("show", run, "--json").stdout)
    assert result["valid_metric"] <= result["baseline"]["the last known value"] + 1e-9
    assert {node["status"] for node in result["nodes"]} <= {"ok", "pruned"}
    assert list(pd.read_csv(f"{run}/input/test.csv")) == ["id", "Date"]
    submission = pd.read_csv(f"{run}/submission.csv")
    assert list(submission.Date) == list(pd.date_range("2025-01-31", periods=12, freq="ME").astype(str))


def test_several_series_are_forecast_from_what_is_known_ahead():
    shops().to_csv("shops.csv", index=False)
    experiment = Experiment("shops.csv", "Forecast the sales for the next two weeks", "MAE", quiet=True)
    best = experiment.run(steps=3)
    last = next(node for node in nodes(experiment.journal) if node.hint == "last")
    baseline = experiment.journal.task.baseline["the last known value"]
    assert last.status == "pruned" or last.value == pytest.approx(baseline)
    assert best.valid_metric < baseline / 4
    assert list(pd.read_csv(best.folder / "input/test.csv")) == ["id", "day", "shop", "floor"]
    forecast = pd.read_csv(best.folder / "submission.csv", parse_dates=["day"])
    assert (len(forecast), str(forecast.day.min().date())) == (28, "2024-05-20")
    expected = forecast.shop.map({"A": 100, "B": 300}) + 10 * forecast.day.dt.day_of_week
    assert (forecast.sales - expected).abs().mean() < 5


def test_each_fold_reaches_as_far_as_the_horizon_and_no_further():
    shops().to_csv("shops.csv", index=False)
    task, _ = load_task("shops.csv", goal="Forecast sales", task__horizon=3)
    assert [len(fold.held) for fold in task.split.folds] == [6] * 10 + [0]


@pytest.mark.parametrize(
    ("times", "goal", "coming"),
    [
        (pd.bdate_range(end="2024-05-03", periods=60), "Predict tomorrow's price", ["2024-05-06"]),
        (pd.period_range(end="2023-12", periods=60, freq="M"), "Forecast the price next month", ["2024-01"]),
        (
            pd.date_range(end="2024-01-01", periods=60, freq="h"),
            "Forecast the price next hour",
            ["2024-01-01 01:00:00"],
        ),
        (range(1990, 2010), "Forecast the price", ["2010", "2011"]),
    ],
)
def test_the_next_periods_follow_the_calendar(times, goal, coming):
    pd.DataFrame({"time": times, "price": np.arange(len(times)) ** 2}).to_csv("prices.csv", index=False)
    journal = search(script("1"), data="prices.csv", goal=goal, task__target="price")
    assert list(pd.read_csv(journal.folder / "submission.csv", dtype=str).time) == coming


def test_a_shifted_copy_of_the_target_is_kept_from_the_rows_to_predict():
    table = houses().assign(day=pd.date_range("2020-01-01", periods=200))
    kaggle_folder(table.assign(yesterday=table.price.shift(), last_week=table.price.shift(7)))
    journal = search(script(before="print(*test)"))
    assert nodes(journal)[0].output.split() == ["id", "size", "town", "day"]
    assert "another period: 'yesterday', 'last_week'" in journal.task.notes[1]


def test_a_column_that_is_known_in_advance_can_be_kept():
    shops().rename(columns={"sales": "price"}).to_csv("shops.csv", index=False)
    journal = search(
        script("test['visitors']"), data="shops.csv", goal="Forecast the price", task__keep="visitors"
    )
    assert nodes(journal)[0].value < 10


def test_single_events_keep_their_columns():
    days = pd.Timestamp("2020") + pd.to_timedelta(np.random.default_rng(0).integers(2000, size=200), "D")
    houses().assign(built=days).to_csv("houses.csv", index=False)
    journal = search(script(), data="houses.csv", goal="Predict the price next year")
    assert (nodes(journal)[0].status, list(journal.task.baseline)) == ("ok", ["one guess for every row"])


def daily(**columns):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.normal(size=100).round(3) for name in ("sales", "ads")})
    return table.assign(**{"date": pd.date_range("2024-01-01", periods=100), **columns})


@pytest.mark.parametrize(
    ("goal", "columns"),
    [
        ("Predict sales from ads, to guide future campaigns", {}),
        ("Predict sales with the weather forecast", {}),
        ("Forecast sales from ads", {}),
        ("Predict sales", {"high_temp": range(100), "low_temp": range(100), "close_hour": 5}),
        ("Predict RainTomorrow", {"RainTomorrow": ["Yes", "No", "No", "No"] * 25}),
        ("Forecast next_sales", {"next_sales": np.sin(range(100))}),
    ],
)
def test_a_dated_table_that_is_no_pure_forecast_keeps_its_columns(goal, columns):
    daily(**columns).to_csv("days.csv", index=False)
    task, question = load_task("days.csv", goal=goal)
    assert question.horizon == 0
    assert not any("not known ahead" in note for note in task.info.notes)


@pytest.mark.parametrize(
    ("dates", "ahead", "horizon", "first"),
    [
        (pd.bdate_range(end="2024-05-03", periods=100), "2 weeks", 10, "2024-05-06"),
        (pd.bdate_range(end="2024-05-03", periods=100), "5 trading days", 5, "2024-05-06"),
        (pd.date_range(end="2023-12-01", periods=101, freq="MS").delete(97), "3 months", 3, "2024-01-01"),
        (
            pd.date_range(end="2023-12-01", periods=100, freq="MS").strftime("%b %Y"),
            "36 months",
            36,
            "2024-01-01",
        ),
        (pd.period_range(end="2023Q4", periods=100, freq="Q"), "year", 4, "2024-01-01"),
        (pd.date_range(end="2023-03-31", periods=100).strftime("%Y%m%d"), "7 days", 7, "2023-04-01"),
        (
            pd.date_range(end="2024-01-03 23:00+09:00", periods=100, freq="h"),
            "hour",
            1,
            "2024-01-04 00:00:00+09:00",
        ),
    ],
)
def test_the_horizon_and_the_first_period_to_come(dates, ahead, horizon, first):
    table = daily(date=dates)
    pd.concat([table, table[5:6]]).to_csv("days.csv", index=False)  # One row was entered twice.
    task, question = load_task("days.csv", goal=f"Forecast sales for the next {ahead}")
    assert (question.horizon, task.rows.table["date"].iloc[101]) == (horizon, first)


def test_years_in_any_order_are_a_time_and_half_a_date_is_refused():
    table = daily().drop(columns="date")
    table.assign(year=[*range(2019, 1999, -1)] * 5, country=np.repeat(list("abcde"), 20)).to_csv(
        "gdp.csv", index=False
    )
    _, question = load_task("gdp.csv", goal="Forecast sales for the next 3 years")
    assert (question.time, question.series, question.horizon) == ("year", ("country",), 3)
    table.assign(year=np.repeat(range(2000, 2010), 10), month=[*range(1, 11)] * 10).to_csv(
        "gdp.csv", index=False
    )
    with pytest.raises(InputError, match="part of the date"):
        load_task("gdp.csv", goal="Forecast sales")
    table.to_csv("gdp.csv", index=False)
    with pytest.raises(InputError, match=r"Name it in task\.time"):
        load_task("gdp.csv", goal="Forecast sales")


def test_a_sample_of_future_dates_serves_as_the_test_file():
    Path("data").mkdir()
    daily().to_csv("data/train.csv", index=False)
    pd.DataFrame({"date": pd.date_range("2024-04-10", periods=28), "sales": 0}).to_csv(
        "data/sample_submission.csv", index=False
    )
    task, question = load_task(goal="Forecast sales")
    assert (question.horizon, task.rows.asked) == (28, ["date"])


def test_a_rescaled_lag_is_kept_from_the_rows_to_predict():
    table = houses().assign(day=pd.date_range("2020-01-01", periods=200))
    kaggle_folder(table.assign(lag=np.log(table.price.shift() + 9)))
    assert "lag" not in load_task()[0].rows.asked
