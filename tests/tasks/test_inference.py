import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import Scripted, houses, kaggle_folder, load_task

from aide_tree import InputError
from aide_tree.tasks.dataset import words


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("RMSLE", ["rmsle"]),
        ("Root-Mean-Squared-Error (RMSE)", ["rmse"]),
        ("RMSE between log-prices", ["rmse_log"]),
        ("Root mean squared error between log(1 + predicted) and log(1 + actual).", ["rmsle"]),
        ("RMSE on log_price", ["rmse"]),
        ("Mean absolute error on weight.", ["mae"]),
        ("R²", ["r2"]),
        ("Area under the ROC curve, higher is better.", ["roc_auc"]),
        ("roc_auc", ["roc_auc"]),
        ("area under the precision-recall curve", ["average_precision"]),
        ("Log loss, lower is better.", ["log_loss"]),
        ("macro-averaged F1", ["f1_macro"]),
        ("weighted F1", ["f1_weighted"]),
        ("F1, the harmonic mean of precision and recall", ["f1"]),
        ("Balanced accuracy", ["balanced_accuracy"]),
        ("quadratic weighted kappa", ["qwk"]),
        ("weighted MAE", ["mae", "other"]),
        ("top-5 accuracy", ["accuracy", "other"]),
        ("The mean absolute error of the worst town", ["mae", "other"]),
        ("entity-level F1", ["f1", "other"]),
        ("MAE of the logs", ["mae", "other"]),
        ("median absolute error", []),
        ("profit", []),
        ("balanced log loss", ["log_loss", "other"]),
        ("mean of sensitivity and specificity", ["recall", "other"]),
        ("macro recall", ["recall", "other"]),
        ("RMSE of the square root of price", ["rmse", "other"]),
        ("RMSE per store", ["rmse", "other"]),
        ("RMSE on log price", ["rmse"]),
        ("Log loss. Submit one probability column per class.", ["log_loss"]),
    ],
)
def test_metrics_in_words(text, named):
    assert words.metrics_named(text, ["log_price", "weight", "store", "class"]) == named


@pytest.mark.parametrize(
    ("goal", "asked"),
    [
        ("Predict the sales price for each house", ["SalePrice"]),
        ("Predict the price from the age", ["price"]),
        ("Predict survival given age", ["Survived"]),
        ("Estimate the probability of churn.", ["churn"]),
        ("Predict whether a customer will churn", ["churn"]),
        ("Build a forecasting model for bitcoin close.", ["Close"]),
        ("Predict the worth of a customer from age", []),
        ("Look at price", []),
        ("Predict customer attrition", []),
        ("Predict customer value", []),
        ("Forecast the close value next month", ["Close"]),
    ],
)
def test_targets_in_words(goal, asked):
    columns = ["SalePrice", "price", "age", "Survived", "churn", "customer", "Close"]
    assert words.targets_asked_for(goal, columns, wordy=["customer"]) == asked


def test_the_files_settle_the_target_and_no_model_is_asked():
    kaggle_folder()
    model = Scripted("{}")
    task, question = load_task(goal="Do well", eval="MAE", feedback=model)
    assert (question.target, question.id, question.metric, task.info.maximize) == (
        "price",
        "id",
        "mae",
        False,
    )
    assert (question.time, question.group, model.requests) == (None, None, [])


def test_a_description_file_settles_target_and_metric():
    houses().to_csv("houses.csv", index=False)
    Path("task.md").write_text(
        "# Goal\nPredict the size of each house.\n\n## Evaluation\n\nMean absolute error."
    )
    _, question = load_task("houses.csv", goal=None, desc_file="task.md")
    assert (question.target, question.metric) == ("size", "mae")


def test_the_model_is_asked_only_for_what_is_open():
    houses().to_csv("houses.csv", index=False)
    model = Scripted(json.dumps({"target": "price", "metric": "r2"}))
    _, question = load_task("houses.csv", goal="What is it worth?", eval="MAE", feedback=model)
    assert (question.target, question.metric, len(model.requests)) == ("price", "mae", 1)


@pytest.mark.parametrize("answer", [None, "It is the price.", "7", '{"target": "pri', '{"target": ["x"]}'])
def test_an_open_target_names_the_key(answer):
    houses().to_csv("houses.csv", index=False)
    with pytest.raises(InputError, match=r"Set task\.target to one of .*'price'"):
        load_task("houses.csv", goal="What is it worth?", feedback=answer and Scripted(answer))


def test_an_unknown_metric_is_never_swapped_for_a_near_one():
    kaggle_folder()
    with pytest.raises(InputError, match=r"Set task\.metric"):
        load_task(eval="MAE weighted by size squared")


@pytest.mark.parametrize(("scale", "metric"), [(1, "rmsle"), (1e-5, "rmse_log")])
def test_plain_logs_are_kept_where_adding_one_would_matter(scale, metric):
    kaggle_folder(houses().assign(price=lambda table: table.price * scale))
    assert load_task(eval="RMSE of the logs")[1].metric == metric


@pytest.mark.parametrize(
    ("labels", "wording", "positive"),
    [
        (["1", "0", "1"], "AUC", "1"),
        (["Yes", "No", "Yes"], "AUC", "Yes"),
        (["spam", "ham", "ham"], "AUC", "spam"),
        (["1", "2", "2"], "AUC of the probability of class 2", "2"),
        ([">50K", "<=50K", ">50K"], "AUC of the chance of >50K", ">50K"),
        (["Approved", "Not approved", "Approved"], "AUC for approved loans", "Approved"),
        (["left", "stayed", "stayed"], "AUC of the probability that they stayed", "stayed"),
    ],
)
def test_the_positive_class(labels, wording, positive):
    kaggle_folder(houses(198).assign(price=labels * 66))
    _, question = load_task(eval=wording)
    assert (question.classes[-1], question.answer) == (positive, "probability")


def test_a_sample_with_a_column_per_class():
    folder = kaggle_folder(houses(), "town")
    pd.DataFrame({"id": range(171, 201), "town_Oak": 0.3, "town_Ash": 0.3, "town_Elm": 0.4}).to_csv(
        folder / "sample_submission.csv", index=False
    )
    _, question = load_task(goal="Do well")
    assert (question.metric, question.columns) == ("log_loss", ("town_Ash", "town_Elm", "town_Oak"))


def test_later_test_rows_mean_folds_in_time_order():
    kaggle_folder(houses().assign(day=pd.date_range("2020-01-01", periods=200)))
    assert load_task()[1].time == "day"
    assert load_task(task__time="none")[1].time is None


def test_dates_in_random_order_do_not():
    days = np.random.default_rng(0).permutation(pd.date_range("2020-01-01", periods=200))
    kaggle_folder(houses().assign(day=days))
    assert (load_task()[1].time, load_task()[1].group) == (None, None)


def test_new_groups_in_the_test_rows_mean_folds_by_group():
    kaggle_folder(houses().assign(street=np.repeat(range(20), 10)))
    assert load_task()[1].group == "street"


def test_the_goal_and_the_files_must_agree_on_the_target():
    data = kaggle_folder(sample=False)
    houses()[-30:].drop(columns="town").to_csv(data / "test.csv", index=False)
    with pytest.raises(InputError, match=r"task\.target to one of 'price', 'town'"):
        load_task()
    houses()[-30:].drop(columns="town").assign(price=0).to_csv(data / "test.csv", index=False)
    assert load_task()[1].target == "price"


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        (["yes", "no", "NA"], {"eval": "F1"}, "Labels are missing"),
        (["low", "mid", "high"], {"eval": "QWK"}, "needs to know the order"),
        (["a", "b", "a"], {"eval": "F1", "task__positive": "c"}, "must be one of 'a', 'b'"),
        ([1, 2, 3], {"task__group": "price"}, "is the target"),
    ],
)
def test_labels_that_cannot_be_scored_rightly_are_refused(labels, settings, message):
    kaggle_folder(houses(198).assign(price=labels * 66))
    with pytest.raises(InputError, match=message):
        load_task(**settings)


@pytest.mark.parametrize(
    ("classes", "goal", "metric"),
    [
        (12, "Predict the price", "rmse"),
        (12, "Classify each house", "accuracy"),
        (8, "Predict the number of visits", "rmse"),
        (2, "Predict the price", "accuracy"),
        (2, "Predict the probability of a sale", "log_loss"),
    ],
)
def test_the_metric_when_none_is_given(classes, goal, metric):
    kaggle_folder(houses().assign(price=np.arange(200) % classes))
    assert load_task(goal=goal)[1].metric == metric


def test_labels_that_look_like_numbers_keep_their_spelling():
    kaggle_folder(houses().assign(price=["5%", "10%"] * 100))
    assert set(load_task(eval="accuracy")[1].classes) == {"5%", "10%"}


def test_the_text_example_needs_no_keys():
    folder = Path(__file__).parents[2] / "example_tasks" / "artwork_years"
    _, question = load_task(folder, goal="Predict the year in which each work was made", eval="MAE")
    assert (question.target, question.metric, question.time) == ("year", "mae", None)


def test_no_time_or_group_is_read_into_a_name_or_a_spelling():
    data = kaggle_folder(houses().rename(columns={"id": "candidate_id"}).assign(rooms=np.arange(200) % 6))
    pd.read_csv(data / "test.csv").astype({"rooms": float}).assign(town=None).to_csv(
        data / "test.csv", index=False
    )
    _, question = load_task()
    assert (question.time, question.group) == (None, None)
