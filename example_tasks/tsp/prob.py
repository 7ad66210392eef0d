"""One component of an existing solver: how solver/tsp.py chooses the next city."""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

from aide_tree import BaseProblem

sys.path.insert(0, str(Path(__file__).parent / "solver"))
import tsp

CITIES = 60

TEMPLATE = '''
import numpy as np

OUTLYING = 0.0  # tune: 0.0..1.0
HOME_LAST = 0.0  # tune: 0.0..1.0


def next_city(here: int, unvisited: np.ndarray, distances: np.ndarray) -> int:
    """Return one of `unvisited`, an array of city numbers, as the city to visit after `here`.

    `distances[a, b]` is the distance between two cities. The tour starts and ends at city 0.
    """
    remoteness = distances[np.ix_(unvisited, unvisited)].mean(axis=1)
    cost = distances[here, unvisited] - OUTLYING * remoteness - HOME_LAST * distances[0, unvisited]
    return unvisited[cost.argmin()]
'''


class NextCity(BaseProblem):
    template_program = TEMPLATE
    task_description = (
        f"A solver builds a round trip through {CITIES} random cities in the unit square, one city at a "
        "time, and then makes five 2-opt moves. Design its rule for choosing the next city. The score is "
        "the mean length of the finished tours."
    )

    def __init__(self, seed=0, count=48):
        super().__init__(timeout=20)
        self.instances = np.random.default_rng(seed).random((count, CITIES, 2))

    def evaluate_program(self, program_str, callable_func):
        def checked(here, unvisited, distances):
            city = callable_func(here, unvisited.copy(), distances.copy())
            if city not in unvisited:
                raise ValueError(f"next_city returned {city!r}, which is not one of `unvisited`")
            return city

        with patch.object(tsp, "next_city", checked):  # In memory: the solver's file stays as it is.
            tours = [cities[tsp.solve(cities)] for cities in self.instances]
        return float(np.mean([np.linalg.norm(tour - np.roll(tour, 1, 0), axis=1).sum() for tour in tours]))

    def held_out(self):
        return NextCity(seed=1, count=96)
