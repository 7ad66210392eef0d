"""`report.md`: the facts of a run in prose and tables."""

import html
import re

from aide_tree.render import clip, render
from aide_tree.tree import Journal
from aide_tree.views import facts
from aide_tree.views.data import result_of
from aide_tree.views.text import line, plain

_MARKUP = re.compile(
    r"""[\\`*\[\]|~$\#]          # Markup wherever it stands.
      | (?<![^\W_])_ | _(?![^\W_])  # An underscore, unless it is inside a word.
      | ^[-+=:] | :(?=//) | @ | (?<=www)\.  # Lists, rules and headings; bare links.
    """,
    re.VERBOSE | re.IGNORECASE,
)


def markdown_report(journal: Journal) -> str:
    tree = journal.tree
    gains = [(node.gain.amount, node) for node in tree.ranked if node.gain and node.gain.amount > 0]
    gains.sort(key=lambda pair: -pair[0])
    return render(
        "report.md",
        journal=journal,
        task=journal.task,
        tree=tree,
        result=result_of(journal),
        helped=[node for _, node in gains[:10]],
        set_back=[node for node in tree.ranked[::-1] if (g := node.gain) and g.amount < 0 and g.beyond_noise][
            :5
        ],
        facts=facts,
        cell=lambda text: _escape(line(text)),
        prose=_prose,
    )


def _prose(text: str) -> str:
    return "\n".join(_escape(part.strip()) for part in plain(clip(text, 20_000)).strip().splitlines())


def _escape(text: str) -> str:
    """One line, written so that a Markdown viewer shows it as it is."""
    text = _MARKUP.sub(r"\\\g<0>", html.escape(text, quote=False))
    return re.sub(r"^(\d+)([.)])(?=\s|$)", r"\1\\\2", text)
