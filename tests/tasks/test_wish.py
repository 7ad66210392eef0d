from pathlib import Path

import pytest
from support import kaggle_folder, load_task


@pytest.mark.parametrize(
    "description",
    [
        "# Homes\n\n![map](a.png)\n\n## Goal\nPredict the **price** of\n[each](u) `house_id`.\n\nMore.",
        "| a |\n|---|\n| 1 |\n\nHomes: Predict the price of each house_id.",
        "## Homes: Predict the price of each house_id.",
    ],
)
def test_a_description_alone_gives_a_goal_in_plain_words(description):
    Path("task.md").write_text(description)
    task, _ = load_task(kaggle_folder(), goal=None, desc_file="task.md")
    assert task.info.goal == "Homes: Predict the price of each house_id."
