"""Whether a tiny search on a problem was healthy enough to pay for a large one."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from aide_tree.tasks.heuristic.check import Finding
from aide_tree.tree import Journal, Node
from aide_tree.views import facts
from aide_tree.views.text import count, number

# Enough for a few drafts and each of the five ways to breed from them.
SETTINGS: dict[str, Any] = {"agent.steps": 8, "agent.search.num_drafts": 3, "generate_report": False}


def verdict(journal: Journal) -> Iterator[Finding]:
    tree = journal.tree
    stop = journal.ending and journal.ending.stop
    if stop and stop.reason in ("model_error", "usage_limit"):
        yield Finding("model", False, stop.detail, "Run aide doctor, or name another agent.code.model.")
    replies = [node for node in tree.nodes.values() if node.by_model]
    if replies:
        read = sum(bool(node.files) for node in replies)
        fix = "The model is too weak or is being cut off. Name another agent.code.model."
        yield Finding("replies", 2 * read >= len(replies), f"{read} of {len(replies)} held a program.", fix)
    # Tuned copies of the template nearly always run, and would hide a model whose programs never do.
    tried = [node for node in replies or tree.nodes.values() if node.files and node.operator != "portfolio"]
    if tried:
        yield _running(tried)
    elif not replies:
        text = f"Nothing but the template was tried. {facts.why_stopped(journal)}"
        fix = "Set an API key, or mark constants in the template, as in: RATE = 0.5  # tune: 0.0..1.0"
        yield Finding("candidates", False, text, fix)
    if any(node.status == "ok" for node in tried):
        template, best = min(journal.task.baseline.values()), tree.ranked[0].value
        scores = len({node.value for node in tree.ranked} | {template})
        text = f"{count(len(tree.ranked), 'distinct program')} got {count(scores, 'distinct score')}."
        fix = (
            "The evaluator ignores the candidate, or the changes make no difference. Run aide check; if it "
            "passes, mark constants that matter or say in the docstring what is worth changing."
            if len(tree.ranked) > 1
            else "The model only repeats one program. Raise agent.code.temp, or name another model."
        )
        yield Finding("variety", scores > 1, text, fix)
        if best is not None and best < template:
            yield Finding("gain", True, f"From {number(template)} to {number(best)}.")
        elif scores > 1:
            yield Finding("gain", True, "None yet, which is common in so few steps.")


def _running(tried: list[Node]) -> Finding:
    errors = Counter(node.error for node in tried if node.status == "buggy")
    error = max(errors, key=errors.__getitem__, default="")
    text = f"{len(tried) - errors.total()} of {len(tried)} ran." + f" Commonest error: {error}" * bool(error)
    fix = (
        "Use fewer or smaller instances, raise the problem's timeout, or state the limit in the docstring."
        if error.startswith("Timed out")
        else "State in the template's docstring the shape, type or limit that this error is about."
    )
    return Finding("candidates", 2 * errors.total() <= len(tried), text, fix)
