"""What a run is made of. Every other layer speaks in these terms."""

from aide_tree.tree.journal import Journal
from aide_tree.tree.node import SEED, Evaluation, Files, Move, Node, Proposal, Reply, Stop, Usage, is_step
from aide_tree.tree.run import Ending, Ensemble, Result, TaskInfo
from aide_tree.tree.score import Gain, Score
from aide_tree.tree.tree import Tree

__all__ = [
    "SEED",
    "Ending",
    "Ensemble",
    "Evaluation",
    "Files",
    "Gain",
    "Journal",
    "Move",
    "Node",
    "Proposal",
    "Reply",
    "Result",
    "Score",
    "Stop",
    "TaskInfo",
    "Tree",
    "Usage",
    "is_step",
]
