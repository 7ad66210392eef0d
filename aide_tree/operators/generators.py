"""Giving every model of an AutoGluon script one feature generator more, and changing nothing else."""

import ast
import io
import warnings
from typing import NamedTuple

from aide_tree.errors import InputError
from aide_tree.render import render
from aide_tree.tree import Move, Proposal, Tree

CONFIG = "AIDE_AG_CONFIG"
_SETTING = "model_specific_feature_generator_kwargs"


class Generator(NamedTuple):
    kind: str  # A class in autogluon.features.generators.
    arguments: dict[str, object]
    plan: str


GENERATORS = {
    "GroupBy": Generator(
        "GroupByFeatureGenerator", {"max_features": 64}, "Add statistics of numbers within each category."
    ),
    "RSFC": Generator(
        "RandomSubsetFeatureCompressionGenerator",
        {"n_subsets": 8, "max_base_feats_to_consider": 32},
        "Add the mean target of rows that agree on random subsets of the columns.",
    ),
    "Arithmetic interactions": Generator(
        "ArithmeticFeatureGenerator",
        {"max_order": 2, "max_base_feats": 16, "max_new_feats": 64},
        "Add sums, differences, products and ratios of pairs of numbers.",
    ),
    "Categorical interactions": Generator(
        "CategoricalInteractionFeatureGenerator",
        {"max_order": 2, "max_new_feats": 32},
        "Add pairs of categories.",
    ),
    "Target encoding": Generator(
        "OOFTargetEncodingFeatureGenerator",
        {"n_splits": 5, "alpha": 10, "keep_original": False},
        "Add the out-of-fold mean target of each category.",
    ),
    "Categorical frequency": Generator(
        "FrequencyFeatureGenerator",
        {"only_categorical": True, "keep_original": False},
        "Add how often each category occurs.",
    ),
}


class AddGenerator:
    name = "generator"
    by_model = False

    async def propose(self, move: Move, tree: Tree) -> Proposal:
        control, generator = tree.nodes[move.parents[0]], GENERATORS[move.hint]
        lines, at = io.StringIO(control.code, newline="").readlines(), end_of_config(control.code)
        added = render("portfolio/generator.py.jinja", generator=generator, config=CONFIG, setting=_SETTING)
        code = "".join([*lines[:at], added, *lines[at:]])
        return Proposal(generator.plan, control.files | {next(iter(control.files)): code})


def end_of_config(code: str) -> int:
    """The line on which the script's dict of settings ends. Raises InputError if it cannot be the control."""
    try:
        with warnings.catch_warnings(action="ignore"):
            script = ast.parse(code)
    except (SyntaxError, ValueError) as problem:
        raise _unfit(f"is not valid Python: {problem}") from None
    found = [
        line
        for line in script.body
        if isinstance(line, ast.Assign | ast.AnnAssign)
        and ast.unparse(line.targets[0] if isinstance(line, ast.Assign) else line.target) == CONFIG
    ]
    if len(found) != 1:
        raise _unfit(f"must set {CONFIG} once, at the top level")
    try:
        models = ast.literal_eval(found[0].value or "None")["hyperparameters"].values()
        variants = [one for model in models for one in (model if isinstance(model, list) else [model])]
    except ValueError:
        raise _unfit(f"must spell out {CONFIG} as a literal dict, with no names or calls in it") from None
    except (TypeError, KeyError, AttributeError):
        variants = []
    if not variants or not all(isinstance(one, dict) for one in variants):
        raise _unfit(f'must name its models in {CONFIG}, as in {{"hyperparameters": {{"GBM": {{}}}}}}')
    program = ast.dump(script)  # Without the comments.
    if _SETTING in program:
        raise _unfit("already has a model-specific generator")
    if "autogluon" not in program:
        raise _unfit("does not use AutoGluon")
    assert found[0].end_lineno
    return found[0].end_lineno


def _unfit(fault: str) -> InputError:
    return InputError(f"For agent.mode=ag_generator the seed {fault}. Give no seed to use the built-in one.")
