import numpy as np
import pandas as pd
import pytest
from support import houses, kaggle_folder, load_task


def hidden(table, goal="Predict the price", **settings):
    """The columns that the rows to predict do not show."""
    table.to_csv("table.csv", index=False)
    task, question = load_task("table.csv", goal=goal, eval="RMSE", **settings)
    names = sorted(set(table) - {*task.rows.asked, question.target})
    assert all(repr(name) in " ".join(task.info.notes[1:]) for name in names)
    return names


def parts(rows=300):
    rng = np.random.default_rng(0)
    return houses(rows).assign(a=rng.integers(1, 90, rows), b=rng.integers(1, 900, rows))


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: a + b,
        lambda a, b: b - a + 2024,
        lambda a, b: ((a + b) / 2).round(),
        lambda a, b: a * b,
        lambda a, b: (100 * a / b).round(2),
        lambda a, b: (b / a**2).round(4),
        lambda a, b: (a + b).where(a.index % 40 > 0, 7),  # With slips.
    ],
)
def test_the_terms_of_an_exact_formula_are_withheld(formula):
    table = parts()
    table["price"] = formula(table.a, table.b)
    assert hidden(table.assign(a=table.a.mask(table.index % 25 == 3))) == ["a", "b"]


def test_terms_can_be_kept_one_by_one_and_a_test_file_vouches_for_them():
    table = parts().eval("price = a + b")
    assert hidden(table, task__keep="[a]") == ["b"]
    assert hidden(table, task__keep="[a,b]") == []
    assert {"a", "b"} <= set(load_task(kaggle_folder(table))[0].rows.asked)


def test_of_a_rate_and_its_base_only_the_rate_is_withheld():
    table = houses().assign(price_per_area=lambda table: (table.price / table["size"]).round())
    assert hidden(table) == ["price_per_area"]


def test_two_formulas_are_found_among_many_columns():
    table = parts().eval("price = a + b").eval("c = id % 97").eval("d = price - c")
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(300, 120)).round(3)).add_prefix("x")
    assert hidden(table.join(noise)) == ["a", "b", "c", "d"]


def test_a_task_that_can_be_learnt_well_is_left_alone():
    table, noise = parts(), np.random.default_rng(1).normal(size=300)
    assert hidden(table.assign(price=table.a + table.b + 3 * noise)) == []
    assert hidden(table.assign(price=3.7 * table.a + 1.3 * table.b)) == []
    assert hidden(table.assign(price=table.a + table.b)[["a", "b", "price"]]) == []


def test_moving_summaries_of_the_target_are_kept_from_the_rows_to_predict():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=150)}).merge(
        pd.DataFrame({"shop": ["A", "B"]}), how="cross"
    )
    table["heat"], table["weekday"] = rng.integers(0, 35, 300), table.day.dt.day_of_week
    table["sales"] = (100 * table.heat + 10 * table.weekday + rng.normal(size=300)).round(1)
    summaries = {
        "week": lambda sales: sales.rolling(7).mean().round(1),
        "before": lambda sales: sales.shift().rolling(28).sum(),
        "smooth": lambda sales: sales.ewm(span=12).mean(),
        "growth": lambda sales: sales.pct_change().round(3),
    }
    table = table.assign(**{name: table.groupby("shop").sales.transform(f) for name, f in summaries.items()})
    assert hidden(table.sample(frac=1, random_state=0), "Forecast sales from the heat") == sorted(summaries)
    assert hidden(table[table.shop == "A"], "Predict the sales") == ["growth", "smooth", "week"]


def test_a_rank_by_the_target_is_withheld():
    table = houses().sort_values("price", ascending=False).assign(place=range(1, 201))
    assert hidden(table.sample(frac=1, random_state=0)) == ["place"]
    by_town = houses().sort_values("town").assign(no=range(200), price=lambda table: table.town == "Oak")
    assert hidden(by_town.drop(columns="town").astype({"price": int})) == ["no"]


@pytest.mark.parametrize("form", ["{}", "H{}"])
def test_ids_in_the_order_of_the_labels_are_dealt_anew_beside_a_readme(form):
    table = houses().sort_values("price").assign(id=[form.format(number) for number in range(200)])
    (kaggle_folder(table) / "README.md").write_text("Houses that were sold.")
    train = load_task()[0].rows.train
    assert abs(train.id.str.lstrip("H").astype(int).corr(train.price.astype(float))) < 0.3
