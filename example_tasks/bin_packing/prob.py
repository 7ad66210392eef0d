"""Online bin packing, on Weibull items as in FunSearch (Romera-Paredes et al., 2024) and EoH."""

import numpy as np

from aide_tree import BaseProblem

CAPACITY = 100

TEMPLATE = '''
import numpy as np

SNUG = 10  # tune: 0..30
USEFUL = 10  # tune: 0..60
PENALTY = 0.0  # tune: 0..200


def score(item: int, bins: np.ndarray) -> np.ndarray:
    """Rate each bin for an item, which goes into the first bin with the highest rating.

    item: its size, from 1 to 100.
    bins: the room left in each bin that can take it, in the order that they were opened.
        The last is always a new, empty bin, with room 100.
    Returns an array of the same length as bins.
    """
    gap = bins - item
    # Best fit, less a penalty for a gap that is too big to write off and too small to fill.
    awkward = (gap > SNUG) & (gap < USEFUL)
    return -gap - PENALTY * awkward
'''


class BinPacking(BaseProblem):
    template_program = TEMPLATE
    task_description = (
        "Pack items into as few bins of capacity 100 as possible. Items arrive one at a time, and each must "
        "be placed at once and for good. An instance has 5,000, whose sizes are 45 times a Weibull draw of "
        "shape 3. The score is the percentage of bins used beyond the lower bound."
    )

    def __init__(self, seed=0, instances=3, items=5000):
        super().__init__(timeout=30)
        sizes = 45 * np.random.default_rng(seed).weibull(3, (instances, items))
        self.instances = sizes.clip(1, CAPACITY).round().astype(int)

    def held_out(self):
        return BinPacking(seed=1, instances=5)

    def evaluate_program(self, program_str, callable_func):
        used = sum(pack(items.tolist(), callable_func) for items in self.instances)
        bound = np.ceil(self.instances.sum(axis=1) / CAPACITY).sum()
        return 100 * (used / bound - 1)


def pack(items, score):
    """The number of bins used. `score` gets a copy of the rooms, and can only choose among bins that fit."""
    rooms, opened = np.full(len(items), CAPACITY), 0
    for item in items:
        fitting = (rooms[: opened + 1] >= item).nonzero()[0]
        ratings = np.asarray(score(item, rooms[fitting]), dtype=float)
        if ratings.shape != fitting.shape:
            raise ValueError(
                f"score must return one rating for each bin: {fitting.shape}, not {ratings.shape}"
            )
        chosen = fitting[ratings.argmax()]
        rooms[chosen] -= item
        if chosen == opened:
            opened += 1
    return opened
