"""One scripted model on loopback, for both contenders.

The plan and the review below are model-written, at the length that aideml's prompts ask for.
"""

import itertools
import json
import re
import sys

from .plumbing import ROOT

sys.path.append(str(ROOT / "tests"))
from model_server import ModelServer, Raw

# aideml sends `gpt-*` names to OpenAI whatever the base URL says.
CODER = {"agent.code.model": "coder", "agent.feedback.model": "coder", "generate_report": False}
PLAN = (
    "Fit gradient-boosted trees to the logarithm of the price, this time with seed {seed}. Text columns "
    "become categories, which LightGBM handles natively, and missing values are left for it to route. Each "
    "tree sees half of the columns, which should limit overfitting on a table of this size. Predictions are "
    "turned back into prices for the submission."
)
REVIEW = (
    "The script ran without errors and reported a cross-validated RMSE of {score} on log-prices. The folds "
    "agree with each other, so the estimate looks stable. It wrote a submission for all test rows."
)


def model(write, latency=0, file=""):
    """Its n-th reply holds the code `write(n)`."""
    seeds = itertools.count()

    def respond(seen):
        if seen.body.get("tools"):
            return _review(re.search(r"RMSE: (\d[\d.]*)", seen.prompt))
        seed = next(seeds)
        return f"{PLAN.format(seed=seed)}\n\n{file}\n```python\n{write(seed)}```"

    return ModelServer(respond, latency)


def _review(printed):
    """aideml has a model read each score from the script's output."""
    score = printed and float(printed[1])
    review = {
        "is_bug": not printed,
        "summary": REVIEW.format(score=score),
        "metric": score,
        "lower_is_better": True,
    }
    function = {"name": "submit_review", "arguments": json.dumps(review)}
    message = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]}
    choice = {"index": 0, "finish_reason": "stop", "message": message}
    usage = {"prompt_tokens": 1, "completion_tokens": 1}
    return Raw(json.dumps({"model": "coder", "created": 0, "choices": [choice], "usage": usage}))
