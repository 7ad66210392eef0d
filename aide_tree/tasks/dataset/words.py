"""Reading the target and the metric out of plain words. When in doubt, these find nothing."""

import re
from collections.abc import Collection, Iterable

_SQUARED = r"root mean squared? (?:error|deviation)|rmse|rmsd"
# The more specific come first, and what they match is used up.
_METRIC_PHRASES = {
    "rmsle": r"rmsle|root mean squared? log(?:arithmic)? error",
    "rmse": _SQUARED,
    "mse": r"mean squared? error|mse",
    "smape": r"smape|symmetric (?:mean absolute percentage error|mape)",
    "mape": r"mape|mean absolute percent(?:age)? error",
    "mae": r"mae|(?:mean|average) absolute (?:error|deviation|difference)",
    "r2": r"r ?(?:2|²|\^2|squared?)|coefficient of determination",
    "balanced_accuracy": r"balanced accuracy",
    "accuracy": r"accuracy|exact match|(?:share|fraction|percent\w*) correct",
    "hamming_loss": r"hamming loss",
    "f1_micro": r"micro (?:averaged? )?f ?1|f ?1 (?:score )?micro",
    "f1_samples": r"(?:samples?|example) (?:averaged? |based |wise )?f ?1|f ?1 (?:score )?samples",
    "f1_macro": r"macro (?:averaged? )?f ?1|f ?1 (?:score )?macro",
    "f1_weighted": r"weighted (?:averaged? )?f ?1|f ?1 (?:score )?weighted",
    "f1": r"f ?1|f score|f measure",
    "mcc": r"mcc|matthews",
    "qwk": r"qwk|quadratic(?:ally)? weighted (?:cohen'?s )?kappa",
    "average_precision": r"average precision|pr auc|auc ?pr|auprc|"
    r"(?:area under (?:the )?)?precision recall (?:curve|auc)",
    "roc_auc": r"auc|auroc|roc|receiver operating|area under (?:the )?curve",
    "log_loss": r"log(?:arithmic)? ?loss|cross entropy",
    "brier": r"brier",
    "precision": r"precision",
    "recall": r"recall|sensitivity",
}
# Each of these turns a metric that we know into one that we do not.
_TWISTS = re.compile(
    r"\b(?:weight(?:ed|s|ing)|top ?\d+|top k|at \d+|median of|normali[sz]ed|relative|scaled|adjusted|partial|"
    r"custom|penal\w+|asymmetric|within|divided|times|minus|twice|clipped|capped|column ?wise|balanced|micro|"
    r"specificity|f ?(?:2|0\.5|beta)|square root of (?!the (?:mean|average))|sqrt|negative class|"
    r"averaged (?:over|across|per|by)|worst|except|exclud\w+|ignor\w+|among|entity|token|span|"
    r"only (?:on|for|over|where|the|those))\b|@"
)
_LOGS = re.compile(r"\b(?:logs?|logarithms?|logarithmic|logged|log1p|ln)\b")
_ASKS = re.compile(
    r"\b(?:predict\w*|forecast\w*|estimat\w+|classif\w+|detect\w*|target(?: column| variable)?(?: is|:))"
    r"(?: model)?(?: for| of)?\s+(.+?)(?=[.;!?](?:\s|$)|\n|$)",
    re.IGNORECASE,
)
_ENDS_OBJECT = re.compile(
    r"of|from|using|based|given|with|for|in|by|per|on|at|as|to|that|over|during|so|next|tomorrow|accurately"
)
# "The close price" asks for Close, while "loan default" does not ask for Loan.
_MEASURES = {"pric", "valu", "scor", "count", "amount", "level", "rat", "probability", "risk", "likelihood"}
_KINDS = {"column", "variabl", "label", "clas", "category", "typ", "statu"}
_BEFORE_OF = {"probability", "chance", "likelihood", "risk", "number", "amount", "presence"}


def metrics_named(text: str, columns: Iterable[str]) -> list[str]:
    """The metrics that the text names. "other" stands for a variation that is not built in."""
    # In "RMSE on log_price" or "MAE of weight", a column's name is not part of the metric's.
    text, found, names = _plain(text), [], [_plain(" ".join(split(column))) for column in columns]
    per_column = any(re.search(rf"\bper {re.escape(name)}\b", text) for name in names if name != "class")
    for name in sorted(names, key=len, reverse=True):
        if _LOGS.search(name) or _TWISTS.search(name):
            text = re.sub(rf"\b{re.escape(name)}\b", " ", text)
    for name, phrase in _METRIC_PHRASES.items():
        text, hits = re.subn(rf"\b(?:{phrase})(?!\w)", " ", text)
        found += [name] * bool(hits)
    if "rmsle" in found:
        found = [name for name in found if name != "rmse"]
    elif found == ["rmse"] and _LOGS.search(text):
        found = ["rmsle" if re.search(r"log1p|1 ?\+|\+ ?1|plus one|one plus", text) else "rmse_log"]
    elif set(found) & {"mse", "mae", "r2", "mape"} and _LOGS.search(text):
        found.append("other")
    if any(name.startswith("f1") for name in found):
        found = [name for name in found if name not in ("precision", "recall")]  # They explain F1.
    averaged = "macro" in text and set(found) & {"precision", "recall", "accuracy"}
    if found and (averaged or per_column or _TWISTS.search(text)):
        found.append("other")
    return found


def sentences_on_scoring(description: str) -> str:
    sentences = re.split(
        r"(?<=[.!?])\s+|\n\s*\n", re.sub(r"(?im)^#*\s*(evaluation|metric)\s*$\s*", r"\1: ", description)
    )
    return " ".join(
        s for s in sentences if re.search(r"(?i)evaluat|metric|scored|judged|measure|m..imi[sz]e", s)
    )


def targets_asked_for(text: str, columns: Iterable[str], wordy: Collection[str] = ()) -> list[str]:
    """The columns that are the object of a verb like "predict". `wordy` ones cannot be a price or a count."""
    columns, found = list(columns), []
    for phrase in _ASKS.findall(text):
        phrase = re.split(r",(?:\s|$)", phrase)[0]
        words = [word for word in split(phrase) if word not in ("a", "an", "the", "each", "every")]
        is_clause = not {"whether", "if", "which", "who", "how", "what"}.isdisjoint(words[:1])
        if words[:1] in (["whether"], ["if"]) and len(words) > 2:
            words = words[2:]  # In "whether a loan defaults", the loan is not what is asked for.
        stops = (
            at
            for at, word in enumerate(words)
            if at and _ENDS_OBJECT.fullmatch(word) and not (word == "of" and words[at - 1] in _BEFORE_OF)
        )
        end = next(stops, len(words))
        for column, span in _mentioned(words, columns, before=end).items():
            after = set(map(_stem, words[max(span) + 1 : end])) - _KINDS
            if is_clause or "and" in after or after <= (set() if column in wordy else _MEASURES):
                found.append(column)
    return list(dict.fromkeys(found))


def targets_listed(text: str, columns: Iterable[str]) -> list[str]:
    """The object of a verb like "predict", if it is a list of columns, as in "width, depth & height"."""
    by_stems = {"".join(map(_stem, split(column))): column for column in columns}
    for phrase in _ASKS.findall(text):
        phrase = re.sub(rf"(?i)\b(?:the|both|its|their|(?:{'|'.join(_BEFORE_OF)}) of)\b", "", phrase)
        phrase = re.split(rf"(?i) (?:{_ENDS_OBJECT.pattern})\b", phrase)[0]
        items = [
            list(map(_stem, words)) for part in re.split(r",|&|\band\b", phrase) if (words := split(part))
        ]
        # In "heating and cooling load", the last word belongs to both.
        found = [
            by_stems.get("".join(item)) or by_stems.get("".join(item + items[-1][-1:])) for item in items
        ]
        if len(set(found)) > 1 and all(found):
            return list(dict.fromkeys(filter(None, found)))
    return []


def columns_mentioned(text: str, columns: Iterable[str]) -> list[str]:
    words = split(text)
    return list(_mentioned(words, columns, before=len(words)))


def labels_mentioned(text: str, labels: Iterable[str], after: str = "") -> list[str]:
    """Labels are matched to the letter, as in `>50K` or `Not approved`. The longer is tried first."""
    found = []
    for label in sorted(labels, key=len, reverse=True):
        text, hits = re.subn(rf"{after}(?<![\w<>=]){re.escape(label)}(?!\w|\.\d)", " ", text, flags=re.I)
        found += [label] * bool(hits)
    return found


def _mentioned(words: list[str], columns: Iterable[str], before: int) -> dict[str, set[int]]:
    stems = [_stem(word) for word in words]
    phrases = {
        "".join(stems[start:end]): set(range(start, end))
        for start in range(before)
        for end in range(start + 1, min(start + 8, len(stems)) + 1)
    }
    names = {column: "".join(map(_stem, split(column))) for column in columns}
    spans = {column: phrases[name] for column, name in names.items() if name in phrases}
    # "sale price" mentions SalePrice, not Price as well.
    return {name: span for name, span in spans.items() if not any(span < other for other in spans.values())}


def split(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:ed|es|al|e|s)$", "", word)


def _plain(text: str) -> str:
    return re.sub(r"[\s_\-\u2010-\u2015(),]+", " ", text.lower())
