"""The portfolio's scripts, run for real on small awkward tables."""

import contextlib
import importlib.util
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import need
from threadpoolctl import threadpool_limits

from aide_tree.interpreter.runner import Machine
from aide_tree.tasks.dataset.columns import describe
from aide_tree.tasks.dataset.portfolio import portfolio
from aide_tree.tasks.dataset.question import Question

EXTRAS = ("catboost", "torch", "xgboost")
ODD = 'a "b\' {c}: [d],\n# é\\ """'


def machine(*extras, memory=2**32):
    return Machine(1, 1, memory, "3", dict.fromkeys(("scikit-learn", "lightgbm", *extras), "1"))


def ask(metric="rmse", classes=(), answer="value", **more):
    columns = classes if answer == "probabilities" else ("y",)
    return Question("y", "id", metric, classes, answer, columns, **more)


def table(rows, **columns):
    return pd.DataFrame({"id": [f"{i:04}" for i in range(rows)], **columns}).map(str)


def scripts(train, question, extras=(), seconds=None):
    proposals = portfolio(train, question, machine(*extras), seconds)
    return {name: proposal.files["solution.py"] for name, proposal in proposals.items()}


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def lay_out(folder, train, test, question):
    (folder / "input").mkdir(exist_ok=True)
    train.to_csv(folder / "input/train.csv", index=False)
    test.drop(columns="y").to_csv(folder / "input/test.csv", index=False)
    sample = test[["id"]].assign(**dict.fromkeys(question.columns, 0))
    sample.to_csv(folder / "input/sample_submission.csv", index=False)


def answers(folder, codes, train, test, question):
    """Run each script, check the shape of what it writes, and give its answer columns."""
    lay_out(folder, train, test, question)
    results = {}
    for name, code in codes.items():
        with contextlib.chdir(folder), threadpool_limits(1):
            exec(compile(code, name, "exec"), {"__name__": "__main__"})
        if "torch" in sys.modules:  # Its script turns this on, for the whole process.
            sys.modules["torch"].set_flush_denormal(False)
        submission = read(folder / "working/submission.csv")
        assert list(submission) == ["id", *question.columns], name
        assert list(submission["id"]) == list(test["id"]), name
        answer = submission.drop(columns="id")
        if question.answer == "label":
            chances = pd.read_csv(folder / "working/probabilities.csv")
            assert tuple(chances) == question.classes, name
            assert set(answer["y"]) <= set(question.classes), name
        else:
            chances = answer = answer.astype(float)
        assert np.isfinite(chances).all(axis=None), name
        if question.answer in ("label", "probabilities"):
            assert np.allclose(chances.sum(axis=1), np.ones(len(test)), atol=1e-4), name
        results[name] = answer.squeeze(axis=1).to_numpy()
        for path in (folder / "working").iterdir():
            path.unlink()
    return results


def solve(folder, data, question, held=40):
    """Run the scripts but those that only vary another's constants."""
    train, test = data[:-held], data[-held:]
    codes = scripts(train, question)
    codes = {name: codes[name] for name in codes if name not in ("deep", "randomised", "root", "rough")}
    return answers(folder, codes, train, test, question), test["y"].to_numpy()


def awkward(rows):
    """A table with one of everything, and the signal that a target can be made of."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=rows)
    data = table(
        rows,
        **{ODD: signal},
        colour=rng.choice(["NA", "None", "", "é", "01"], rows),
        shop=[f"shop {i}" for i in rng.integers(0, 25, rows)],
        flag=rng.random(rows) < 0.5,
        gaps=np.where(rng.random(rows) < 0.5, "", rng.integers(0, 9, rows).astype(str)),
        empty="",
        same=7,
        opened=pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 9000, rows), "h"),
        closed=pd.Timestamp("2022") + pd.to_timedelta(rng.integers(0, 400, rows), "D"),
    )
    data.loc[[3, rows - 1], "gaps"] = ["inf", "unknown"]
    data.loc[rows - 2, ["colour", "shop", "opened", "same"]] = ["new", "new", "soon", "1e300"]
    return data, signal


@pytest.mark.parametrize("extras", [(), EXTRAS], ids=["plain", "extras"])
@pytest.mark.parametrize("kind", ["value", "probability", "label"])
def test_every_script_learns_from_an_awkward_table(tmp_path, kind, extras):
    need(all(map(importlib.util.find_spec, extras)), "the torch and boosters extras")
    data, signal = awkward(260)
    if kind == "value":
        data["y"], question = np.exp(signal / 2 + 10).astype(str), ask()
    elif kind == "probability":
        data["y"], question = np.where(signal > 0, "True", "False"), ask("roc_auc", ("False", "True"), kind)
    else:
        data["y"] = np.array(["NA", "01", ODD])[np.digitize(signal, [-0.5, 0.5])]
        data.loc[0, "y"] = "None"  # One row of this class, and none of the next.
        question = ask("accuracy", ("01", "NA", "None", "1", ODD), kind)
    train, test = data[:-40], data[-40:]
    codes = scripts(train, question, extras)
    results = answers(tmp_path, {name: codes[name] for name in extras or codes}, train, test, question)
    for name, answer in results.items():
        if kind == "label":
            assert (answer == test["y"]).mean() > 0.55, name
        else:
            assert np.corrcoef(answer, signal[-40:])[0, 1] > 0.6, name


@pytest.mark.parametrize(
    "question",
    [
        ask("mape"),
        ask("rmsle", time="opened"),
        ask("mae", group="colour"),
        ask("log_loss", ("a", "b"), "probabilities", time="shop"),
        ask("f1", ("a", "b"), "label", group="same"),
        ask("qwk", tuple("abcdefg"), "label"),
    ],
    ids=lambda question: question.metric,
)
def test_twenty_rows_with_text_and_one_class_left(tmp_path, question):
    data, signal = awkward(25)
    data["note"] = [f"note {i} of many" if i % 7 else "" for i in range(25)]
    data["y"] = "a" if question.classes else np.exp(signal).astype(str)
    results, _ = solve(tmp_path, data, question, held=5)
    assert {"ngrams", "boosted", "kernel", "network"} <= set(results)


@pytest.mark.parametrize("values", [["1", "2"], ["u", "v"]], ids=["number", "category"])
def test_the_only_feature_is_constant_in_a_fold(tmp_path, values):
    data = table(30, x=[values[0]] * 29 + [values[1]], y=[4, 6] * 15)
    for name, answer in answers(tmp_path, scripts(data, ask()), data[:28], data[28:], ask()).items():
        assert answer == pytest.approx(5, abs=1), name


def test_no_usable_feature_gives_the_average(tmp_path):
    data = table(24, same="x", serial=[f"A{i:05}" for i in range(24)], y=[1, 1, 1, 9] * 6)
    assert solve(tmp_path, data, ask("rmse"), held=4)[0] == {"average": pytest.approx(3)}
    assert solve(tmp_path, data, ask("mae"), held=4)[0] == {"average": pytest.approx(1)}


@pytest.mark.parametrize("values", [[0, 1], ["u", "v"]], ids=["numbers", "categories"])
def test_a_thousand_columns_keep_scripts_short(tmp_path, values):
    bits = np.random.default_rng(0).integers(0, 2, (70, 1000))
    data = table(70, **{f"x{i}": np.array(values)[column] for i, column in enumerate(bits.T)}, y=bits[:, 7])
    codes = scripts(data[:60], ask())
    assert max(map(len, codes.values())) < 6000
    results = answers(tmp_path, {name: codes[name] for name in ["boosted"]}, data[:60], data[60:], ask())
    assert list(results["boosted"].round()) == list(bits[60:, 7])


def test_a_category_that_looks_like_a_number_in_the_test_rows(tmp_path):
    rng = np.random.default_rng(0)
    noise = {f"x{i}": rng.choice(["u", "v"], 90) for i in range(21)}  # So many that scripts do not list them.
    data = table(90, **noise, size=[1, 2] * 45, grade=["01", "1", "A"] * 30, y=[0, 10, 5] * 30)
    codes = {"linear": scripts(data, ask())["linear"]}
    assert answers(tmp_path, codes, data, data[:2], ask())["linear"] == pytest.approx([0, 10], abs=2)


def test_text_alone(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.choice(["cat", "dog"], 160)
    sound = {"cat": "miaow", "dog": "woof"}
    data = table(160, text=[f"day {rng.integers(999)}: it said {sound[pet]} twice" for pet in y], y=y)
    results, truth = solve(tmp_path, data, ask("accuracy", ("cat", "dog"), "label"))
    for name in ("ngrams", "contrast", "boosted"):
        assert list(results[name]) == list(truth), name


def test_neither_the_id_nor_the_group_is_a_feature(tmp_path):
    rng = np.random.default_rng(0)
    noise = {f"x{i}": rng.normal(size=100) for i in range(21)}  # So many that scripts do not list them.
    data, question = table(100, **noise, patient=np.arange(100) // 5, y=range(100)), ask(group="patient")
    twins = pd.concat([data[:1], data[:1].assign(id="0099", patient="19")])
    for name, (first, second) in answers(tmp_path, scripts(data, question), data, twins, question).items():
        assert first == pytest.approx(second, abs=0.01), name


@pytest.mark.parametrize("step", ["1D", "3D"], ids=["months", "years"])
def test_later_rows_follow_the_level_and_the_week(tmp_path, step):
    day = pd.date_range("2021-01-01", periods=214, freq=step)
    y = np.arange(214) / 4 + 10 * (day.day_of_week > 4)
    data, question = table(214, day=day.date, y=y), ask(time="day")
    codes = {"residual": scripts(data[:200], question)["residual"]}
    assert answers(tmp_path, codes, data[:200], data[200:], question)["residual"] == pytest.approx(
        y[200:], abs=8
    )


def test_the_time_is_the_id_and_the_only_column(tmp_path):
    data = table(210, y=range(210)).assign(id=[str(year) for year in range(1800, 2010)])
    results, truth = solve(tmp_path, data, ask(time="id"), held=5)
    assert results["trend"] == pytest.approx(truth.astype(float), abs=15)


def test_a_metric_that_counts_classes_equally_gets_rare_answers(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 400)
    data = table(400, x=x, y=np.where(rng.random(400) < 0.3 * x, "rare", "common"))
    for metric, expected in [("accuracy", "common"), ("balanced_accuracy", "rare")]:
        question = ask(metric, ("common", "rare"), "label")
        codes = {"linear": scripts(data, question)["linear"]}
        assert set(answers(tmp_path, codes, data, data[x == 1], question)["linear"]) == {expected}


@pytest.mark.parametrize(
    "question", [ask(), ask("roc_auc", ("0", "1"), "probability")], ids=["value", "chance"]
)
def test_a_long_table_is_fitted_by_regions(tmp_path, question):
    x = np.random.default_rng(0).normal(size=6100)
    data = table(6100, x=x, y=(x > 0).astype(int))
    code = scripts(data, question)["kernel"]
    assert "KMeans" in code
    answer = answers(tmp_path, {"kernel": code}, data[:500], data[-50:], question)["kernel"]
    assert ((answer > 0.5) == (x[-50:] > 0)).mean() > 0.9


def test_scripts_shrink_to_the_time_and_the_memory():
    data = table(50_000, **dict(zip("abcy", np.random.default_rng(0).normal(size=(4, 50_000)), strict=True)))
    free, hurried = scripts(data, ask()), scripts(data, ask(), seconds=0.3)
    assert 2 <= len(hurried) < len(free)
    assert "train.sample(" in hurried["boosted"]
    assert "train.sample(" not in free["boosted"]
    assert (
        "train.sample(" in portfolio(data, ask(), machine(memory=2**23), None)["linear"].files["solution.py"]
    )


def test_a_script_runs_by_itself(tmp_path):
    data = table(60, x=range(60), y=range(60))
    lay_out(tmp_path, data, data[30:31], ask())
    (tmp_path / "solution.py").write_text(scripts(data, ask())["linear"])
    subprocess.run([sys.executable, "-W", "error", "solution.py"], cwd=tmp_path, check=True)
    assert float(read(tmp_path / "working/submission.csv")["y"][0]) == pytest.approx(30, abs=2)


def test_marked_constants_are_used_and_lie_in_their_ranges():
    data, signal = awkward(260)
    data = data.assign(y=signal.astype(str), note=[f"note {i}" for i in range(260)])
    for name, code in scripts(data, ask(), EXTRAS).items():
        marks = re.findall(r"^(\w+) = (\S+)  # tune: (\S+)\.\.(\S+)", code, re.MULTILINE)
        assert 0 < len(marks) == code.count("# tune:"), name
        for constant, value, low, high in marks:
            assert float(low) <= float(value) <= float(high), (name, constant)
            assert len(re.findall(rf"\b{constant}\b", code)) > 1, (name, constant)


def test_kinds_of_column():
    data, _ = awkward(5000)
    data["note"] = [f"note {i} of many" for i in range(5000)]
    data["serial"] = [f"A{i:05}" for i in range(5000)]
    data["rare"] = ["0"] * 4999 + ["1"]
    kinds = {}
    for column in describe(data.drop(index=4998), skip={"id"}):
        kinds.setdefault(column.kind, []).append(column.name)
    assert kinds == {
        "number": [ODD, "gaps", "rare"],
        "category": ["colour", "shop", "flag"],
        "date": ["opened", "closed"],
        "text": ["note"],
        "unused": ["id", "empty", "same", "serial"],
    }
