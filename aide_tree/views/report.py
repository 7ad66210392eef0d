"""`report.md`: the facts of a run in prose and tables."""

import html
import re

from aide_tree.render import clip, render
from aide_tree.tree import Journal
from aide_tree.views import facts, panel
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
    changes = [(node.gain, node) for node in tree.ranked if node.gain]
    changes.sort(key=lambda change: -abs(change[0].amount))
    return render(
        "report.md",
        journal=journal,
        task=journal.task,
        tree=tree,
        result=result_of(journal),
        helped=[node for gain, node in changes if gain.amount > 0][:10],
        set_back=[node for gain, node in changes if gain.amount < 0 and gain.beyond_noise][:5],
        facts=facts,
        panel=panel,
        cell=lambda text: _escape(line(text, 600)),
        prose=_prose,
    )


def _prose(text: str) -> str:
    return "\n".join(_escape(part.strip()) for part in plain(clip(text, 20_000)).strip().splitlines())


def _escape(text: str) -> str:
    """One line, written so that a Markdown viewer shows it as it is."""
    text = _MARKUP.sub(r"\\\g<0>", html.escape(text, quote=False))
    return re.sub(r"^(\d+)([.)])(?=\s|$)", r"\1\\\2", text)
