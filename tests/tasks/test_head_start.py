from pathlib import Path

import pytest
from support import Scripted, houses, kaggle_folder, nodes, reply, script, search

from aide_tree import InputError
from aide_tree.tasks.dataset import glance

SETTINGS = {"agent__search__code_ahead": 2, "agent__search__num_drafts": 2, "steps": 3}


@pytest.fixture(autouse=True)
def small_counts_as_large(monkeypatch):
    monkeypatch.setattr(glance, "LARGE", 20_000)
    monkeypatch.setattr(glance, "HEAD", 5000)


def test_the_first_drafts_are_asked_for_from_the_first_rows_and_scored_on_all():
    kaggle_folder(houses(3000).assign(note='two\n"lines"'), test_rows=500)
    model = Scripted(*(reply(script(f"{scale} * test['size']")) for scale in (900, 1000, 1100)))
    journal = search(backend=model, **SETTINGS)
    assert [node.status for node in nodes(journal)] == ["ok"] * 3
    assert "scored on 2,250 rows" in journal.task.validation
    # No reply is paid for twice, and labels are described only once it is known which are sealed.
    assert ["'price': float" in prompt for prompt in model.prompts] == [False, False, True]
    assert all("'size': float" in prompt for prompt in model.prompts)


def test_first_rows_that_mislead_only_cost_the_head_start():
    table = houses(3000).sort_values("price")
    kaggle_folder(table.assign(price=(table.price > 150_000).astype(int)))
    model = Scripted(reply(script("(test['size'] > 140) * 1")))
    assert search(backend=model, eval="accuracy", **SETTINGS).tree.best.value > 0.9


def test_a_fault_far_down_the_file_leaves_no_run_behind():
    table = houses(3000)
    table.loc[2900, "price"] = None
    kaggle_folder(table)
    with pytest.raises(InputError, match="first in row 2901"):
        search(script(), **SETTINGS)
    assert not Path("logs").exists()
