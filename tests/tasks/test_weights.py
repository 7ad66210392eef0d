import numpy as np
import pytest
from support import houses, kaggle_folder, load_task, nodes, script, search

from aide_tree import InputError

TABLE = houses().assign(visits=np.arange(200) % 7)
TRAIN = TABLE[:-30]


@pytest.mark.parametrize(
    "settings", [{"eval": "MAE weighted by visits."}, {"eval": "Weighted MAE", "task__weight": "visits"}]
)
def test_rows_count_by_their_weight_which_only_training_rows_show(settings):
    kaggle_folder(TABLE)
    shifted = script("1000 * test['size'] + 30_000")
    journal = search(script(before="assert 'visits' in train and 'visits' not in test"), shifted, **settings)
    misses = abs(TRAIN.price - 1000 * TRAIN["size"])
    assert journal.task.metric == "weighted mae"
    assert nodes(journal)[0].value == pytest.approx(np.average(misses, weights=TRAIN.visits))


def test_a_column_named_sample_weight_weights_classes_too():
    dear = (TABLE.price > 130_000).astype(int)
    kaggle_folder(TABLE.assign(price=dear, sample_weight=1 + 9 * dear))
    expected = 10 * dear[:-30].sum() / (1 + 9 * dear[:-30]).sum()
    assert nodes(search(script("1"), eval="accuracy"))[0].value == pytest.approx(expected)


def test_weights_must_be_numbers_of_zero_or_more():
    kaggle_folder(TABLE)
    with pytest.raises(InputError, match="number of 0 or more"):
        load_task(task__weight="town")
