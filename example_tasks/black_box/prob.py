"""A whole algorithm, as a class: minimise functions that can only be called."""

from contextlib import suppress

import numpy as np

from aide_tree import BaseProblem

DIMENSION, BUDGET = 5, 1000
FUNCTIONS = {  # Each is least, and 0, at the origin.
    "sphere": lambda z: z @ z,
    "ellipsoid": lambda z: z**2 @ 1000 ** (np.arange(DIMENSION) / (DIMENSION - 1)),
    "rosenbrock": lambda z: (100 * (z[:-1] ** 2 + 2 * z[:-1] - z[1:]) ** 2 + z[:-1] ** 2).sum(),
    "rastrigin": lambda z: (z**2 + 10 - 10 * np.cos(2 * np.pi * z)).sum(),
}

TEMPLATE = '''
import numpy as np

POPULATION = 50  # tune: 6..80
STEP = 0.8  # tune: 0.2..1.0
CROSSOVER = 0.5  # tune: 0.1..1.0


class Optimiser:
    """Minimises a function of `dimension` numbers, each from -5 to 5, in at most `budget` calls.

    `rng` is a NumPy Generator: draw every random number from it.
    """

    def __init__(self, dimension: int, budget: int, rng: np.random.Generator):
        self.dimension, self.budget, self.rng = dimension, budget, rng

    def minimise(self, objective) -> None:
        """`objective(x)` takes one point, of shape (dimension,), and returns a float.

        The lowest value that it ever returned counts. A call beyond the budget ends the run.
        """
        points = self.rng.uniform(-5, 5, (POPULATION, self.dimension))
        values = [objective(point) for point in points]
        for call in range(self.budget - POPULATION):
            at = call % POPULATION
            base, one, other = points[self.rng.permutation(POPULATION)[:3]]
            crossed = self.rng.random(self.dimension) < CROSSOVER
            trial = np.where(crossed, base + STEP * (one - other), points[at]).clip(-5, 5)
            if (value := objective(trial)) <= values[at]:
                points[at], values[at] = trial, value
'''


class BudgetSpent(BaseException):
    """Not an Exception, so that an optimiser's `except Exception` lets it through."""


def lowest_value(optimiser_class, name, shift, rotation, seed):
    """The calls are counted and the values kept here, so nothing that the optimiser reports is believed."""
    values = []

    def objective(x):
        if len(values) == BUDGET:
            raise BudgetSpent
        point = np.asarray(x, float).reshape(DIMENSION).clip(-5, 5)
        values.append(float(FUNCTIONS[name](rotation @ (point - shift))))
        return values[-1]

    with suppress(BudgetSpent):
        optimiser_class(DIMENSION, BUDGET, np.random.default_rng(seed)).minimise(objective)
    if not values:
        raise ValueError("minimise never called the objective")
    return np.nanmin(values)


class BlackBox(BaseProblem):
    template_program = TEMPLATE
    task_description = (
        f"Design an optimiser for unknown functions of {DIMENSION} numbers, given {BUDGET} calls of each. "
        "They are shifted and rotated; some are ill-conditioned and some have many local minima. The score "
        "is the mean of log10(lowest value found + 1e-8), and the true minimum of each is 0."
    )

    def __init__(self, seed=0, repeats=3):
        super().__init__(timeout=20)
        rng = np.random.default_rng(seed)
        self.instances = [
            (
                name,
                rng.uniform(-4, 4, DIMENSION),
                np.linalg.qr(rng.normal(size=(DIMENSION, DIMENSION))).Q,
                rng.integers(2**32),
            )
            for name in [*FUNCTIONS] * repeats
        ]

    def evaluate_program(self, program_str, callable_func):
        lowest = np.array([lowest_value(callable_func, *instance) for instance in self.instances])
        return float(np.log10(lowest + 1e-8).mean())

    def held_out(self):
        return BlackBox(seed=1, repeats=6)
