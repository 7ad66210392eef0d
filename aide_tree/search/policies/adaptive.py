"""The default policy: one ranked population, searched broadly when stuck and narrowly near the end."""

import math
from itertools import islice, takewhile

from aide_tree.config import Config
from aide_tree.search.policies.tuning import tune
from aide_tree.search.policy import Turn
from aide_tree.tree import Move, Node, Tree

POPULATION = 12
CROSSOVER_SHARE = 0.15
STUCK_AFTER = 3  # Model-written nodes with no new best.
LATE = 0.75  # From this share of the budget on, nothing new is started.
STEPS_TO_CATCH_UP = 15

# Drafts are requested together, so they cannot see each other. Each is sent a different way.
DIRECTIONS = (
    "Take the approach that you expect to score best.",
    "Put your effort into the inputs: derive what an expert in this field would look at.",
    "Avoid the most popular family of methods for such a task (for a table, that is boosted trees).",
    "Make it simple, fast and hard to overfit.",
    "Build on something particular to this task that a generic solution would miss.",
)
ANGLES = (
    "",
    "Other changes to this script are under way, so yours should give it new information to work from.",
    "Other changes to this script are under way, so yours should alter the method and not its inputs.",
    "Other changes to this script are under way, so yours should remove or restrain what may overfit.",
    "Other changes to this script are under way, so yours should deal with the cases it gets most wrong.",
)
# The above speak of models and data. These suit any files.
REPO_DIRECTIONS = (
    DIRECTIONS[0],
    "Work on the weakest part of the score.",
    "Avoid the change that most people would try first.",
    "Take away what is not needed.",
    DIRECTIONS[-1],
)
REPO_ANGLES = ("", *(f"Other changes are under way, so: {way}" for way in REPO_DIRECTIONS[1:]))
BOLDER = "Small changes have stopped helping, so make a large one: new information or another method."


class Adaptive:
    def __init__(self, config: Config) -> None:
        self._search = config.agent.search
        is_repo = config.kind == "repo"
        self._directions, self._angles = (REPO_DIRECTIONS, REPO_ANGLES) if is_repo else (DIRECTIONS, ANGLES)

    def choose(self, tree: Tree, turn: Turn) -> Move | None:
        if "draft" in turn.operators:
            return self._write(tree, turn)
        return tune(tree, turn) if "tune" in turn.operators else None

    def _write(self, tree: Tree, turn: Turn) -> Move | None:
        rng, early = turn.rng, turn.progress < LATE
        draft = Move("draft", hint=self._directions[tree.begun["draft"] % len(DIRECTIONS)])
        if tree.drafts < self._search.num_drafts and (early or not tree.drafts):
            return draft
        # A broken change to a script that has since fallen behind is not worth fixing.
        buggy = (
            tree.fixable(self._search.max_debug_depth, tree.leaders[:3]) if self._search.debug_prob else []
        )
        if not tree.best:
            return Move("debug", (buggy[-1].id,)) if buggy else None if turn.in_flight else draft
        population = tree.leaders[:POPULATION]
        if buggy and rng.random() < self._search.debug_prob:
            # A whole approach that has not yet run promises more than one broken change.
            return Move("debug", (min(buggy, key=lambda node: _last_working(tree, node) is not None).id,))
        stuck = early and _steps_since_best(tree) >= STUCK_AFTER
        # A runner-up needs many steps to overtake the best, so a short search stays close to the best.
        broad = early and _steps_left(tree, turn) > STEPS_TO_CATCH_UP
        if stuck and broad and rng.random() < 0.15:
            return draft
        spread = (1.5 if stuck else 0.6) if broad else 0.3
        parent = rng.choices(population, _weights(tree, population, spread))[0]
        if rng.random() < CROSSOVER_SHARE and (mate := _mate(tree, parent)):
            return Move("crossover", (parent.id, mate.id))
        # Requests for one parent that are in flight together would otherwise get the same idea.
        beside = sum(move.by_model and move.id in tree.pending for move in tree.children(parent))
        return Move(
            "improve",
            (parent.id,),
            BOLDER if stuck and not beside else self._angles[beside % len(ANGLES)],
        )


def _weights(tree: Tree, population: list[Node], spread: float) -> list[float]:
    """By rank, less for each move already made from a node, and more for the cheaper of nodes that tie."""
    leader, weights = population[0], []
    assert leader.score
    for rank, node in enumerate(population):
        assert node.score
        gain = node.score.gain_over(leader.score, tree.maximize)
        tied = gain.amount == 0 or (gain.margin is not None and not gain.beyond_noise)
        thrift = math.sqrt(min(4, max(0.25, (leader.seconds + 1) / (node.seconds + 1)))) if tied else 1
        tries = sum(move.by_model for move in tree.children(node))
        weights.append(math.exp(-rank / spread) * thrift / (1 + tries / 3))
    return weights


def _mate(tree: Tree, parent: Node) -> Node | None:
    """Of the best nodes not yet crossed with this one, the one whose errors differ most from its own."""
    assert parent.score
    taken = {parent.id, *parent.parents, *(other for move in tree.children(parent) for other in move.parents)}
    differences = {
        node.id: node.score.gain_over(parent.score, tree.maximize).margin or 0
        for node in tree.leaders[:3]
        if node.score and node.id not in taken and parent.id not in node.parents
    }
    return tree.nodes[max(differences, key=differences.__getitem__)] if differences else None


def _last_working(tree: Tree, node: Node) -> Node | None:
    return next((up for up in tree.lineage(node) if up.score), None)


def _steps_left(tree: Tree, turn: Turn) -> float:
    """At the pace so far, which also works for a budget of time."""
    taken = sum(tree.begun[name] for name in turn.operators)
    return taken * (1 - turn.progress) / turn.progress if turn.progress else math.inf


def _steps_since_best(tree: Tree) -> int:
    since = takewhile(lambda node: node is not tree.best, reversed(tree.nodes.values()))
    return len(
        list(islice((node for node in since if node.by_model and node.status != "buggy"), STUCK_AFTER))
    )
