import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from aide_tree import InputError, config
from aide_tree.cli.arguments import COMMANDS, parse
from aide_tree.config.manual import manual


@given(st.text(min_size=1).filter(lambda text: text != "null"))
@example("Predict: price # in dollars")
@example("[urgent] ${x} and ${")
@example("???")
@example("007")
@example("a=b")
def test_text_is_kept_as_typed(goal):
    loaded = config.load(parse([f"goal={goal}"]).settings)
    assert loaded.goal == goal
    assert yaml.safe_load(config.to_yaml(loaded))["goal"] == goal


def test_values_get_their_types_and_later_layers_win():
    typed = {"agent.steps": "3", "exec.sandbox": "off", "exec.read": "[/a, /b]", "exec.timeout": "1.5"}
    loaded = config.load({"agent": {"steps": 9}, "seed": 4}, typed)
    assert (loaded.agent.steps, loaded.seed) == (3, 4)
    assert (loaded.exec.sandbox, loaded.exec.read, loaded.exec.timeout) == (False, ["/a", "/b"], 1.5)


def test_a_written_config_reads_back_the_same():
    loaded = config.load({"goal": "no", "agent.time_limit": 60, "task.keep": ["a b"]})
    Path("config.yaml").write_text(config.to_yaml(loaded))
    assert config.load(config.read_file(Path("config.yaml"))) == loaded


def test_steps_are_unlimited_when_only_time_is_given():
    assert config.load({}).agent.step_limit == 20
    assert config.load({"agent.time_limit": 60}).agent.step_limit is None


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("agent.step", "3", "Did you mean 'agent.steps'"),
        ("steps", "3", "Did you mean 'agent.steps'"),
        ("agent.steps", "many", "must be a whole number"),
        ("agent.steps", "2.5", "must be a whole number"),
        ("agent.steps", "${seed}", "must be a whole number"),
        ("agent.steps", "0", "must be 1 or more"),
        ("exec.timeout", "nan", "must be 0.1 or more"),
        ("copy_data", "maybe", "must be true or false"),
        ("goal", ["a"], "must be text"),
    ],
)
def test_bad_settings(key, value, message):
    with pytest.raises(InputError, match=message):
        config.load({key: value})


def test_the_manual_is_current_and_lists_every_key():
    assert (Path(__file__).parents[1] / "docs" / "configuration.md").read_text() == manual(), "run make docs"
    assert [key for key in config.KEYS if f"| `{key}` |" not in manual()] == []


ODD = [
    "",
    "null",
    "-1",
    "0",
    "1e999",
    "nan",
    "1_0",
    "[",
    "[a, [b]]",
    "{a: b}",
    "${",
    "${x}",
    "???",
    "*a",
    "!!x y",
]
odd_text = st.lists(st.sampled_from(ODD) | st.text(max_size=4), max_size=3).map("".join)
setting = st.builds("{}={}".format, st.sampled_from(sorted(config.KEYS)), odd_text)


@given(st.lists(setting | odd_text | st.sampled_from([*COMMANDS, "--config", "-o", "--port"]), min_size=1))
def test_any_words_are_read_or_refused(words):
    with suppress(InputError):
        config.load(parse(words).settings)


@given(setting)
def test_any_setting_is_refused_by_its_key_or_survives_the_journal(word):
    try:
        loaded = config.load(parse([word]).settings)
    except InputError as problem:
        assert word.partition("=")[0] in str(problem)
    else:
        assert config.load(json.loads(json.dumps(asdict(loaded), allow_nan=False))) == loaded
