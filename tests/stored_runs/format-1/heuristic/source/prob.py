import numpy as np

from aide_tree import BaseProblem


class Line(BaseProblem):
    template_program = "def guess(x):\n    return x\n"
    task_description = "Guess the height of the line."

    def __init__(self, count=4):
        super().__init__()
        self.points = np.arange(count)

    def evaluate_program(self, program_str, callable_func):
        return sum(abs(callable_func(x) - 3 * x) for x in self.points)

    def held_out(self):
        return Line(6)
