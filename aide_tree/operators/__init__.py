"""Ways to make a new candidate from none, one or several old ones."""

from aide_tree.operators.decide import Attempt, Review
from aide_tree.operators.operator import Operator
from aide_tree.operators.portfolio import Portfolio
from aide_tree.operators.tune import Tune
from aide_tree.operators.write import model_operators

__all__ = ["Attempt", "Operator", "Portfolio", "Review", "Tune", "model_operators"]
