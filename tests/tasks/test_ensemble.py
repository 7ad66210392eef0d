import numpy as np

from aide_tree.tasks.dataset import ensemble
from aide_tree.tasks.dataset.metrics import METRICS

RMSE, BLOCKS = METRICS["rmse"], np.arange(400) // 10


def test_weights_cancel_opposite_errors_and_leave_out_what_does_not_help():
    candidates = {
        name: np.full((400, 1), miss) for name, miss in {"low": -1.0, "high": 3.0, "wild": 50.0}.items()
    }
    assert ensemble.select(candidates, np.zeros(400), RMSE) == {"low": 0.75, "high": 0.25}


def test_luck_that_lasts_for_one_stretch_of_time_does_not_flatter_the_ensemble():
    rng, truth = np.random.default_rng(0), np.zeros(400)
    candidates = {str(number): np.repeat(rng.normal(1, 2, 4), 100)[:, None] for number in range(12)}
    fitted = RMSE(truth, ensemble.blend(candidates, ensemble.select(candidates, truth, RMSE)))
    assert ensemble.cross_fitted_score(candidates, truth, BLOCKS, RMSE).value > 2 * fitted
