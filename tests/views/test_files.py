"""The JSON summary, results.tsv and report.md."""

import csv
import json
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from aide_tree.tree import Journal, Score
from aide_tree.views import summary, write_views


def rows(run):
    with (run.folder / "results.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def report(run):
    write_views(run.kept(), report=True)
    return (run.folder / "report.md").read_text(encoding="utf-8")


def markup_and_text(markdown):
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    spans = [span for block in blocks for span in block.children or ()]
    markup = [token.type for token in blocks + spans]
    return markup, " ".join(span.content for span in spans if span.type == "text")


def test_importing_the_views_loads_nothing_heavy():
    code = "import sys, aide_tree.views; print({'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_summary_lists_nodes_in_creation_order(new_run):
    run = new_run()
    for move in reversed([run.begin() for _ in range(11)]):
        run.finish(move, int(move.id) / 10)
    run.add(None, "1")
    data = summary(run.journal)
    assert [node["id"] for node in data["nodes"]] == [str(n) for n in range(1, 13)]
    assert (data["best"], data["valid_metric"], data["verified"]) == ("1", 0.1, True)
    assert data["stop_reason"] is data["ensemble_metric"] is data["sealed_metric"] is None
    last = data["nodes"][-1]
    assert (last["status"], last["score"], last["parents"]) == ("buggy", None, ["1"])


def test_summary_keeps_the_three_scores_apart(new_run):
    run = new_run().grow(20).end_with_ensemble()
    data = summary(run.kept())
    assert data["valid_metric"] == run.journal.tree.best.value
    assert (data["ensemble_metric"], data["sealed_metric"], data["stop_reason"]) == (0.11, 0.125, "steps")
    assert data["sealed_interval"] == pytest.approx([0.1126, 0.1374], abs=3e-4)  # Student's t is 4.303.
    assert data["ensemble_weights"][data["best"]] == 0.75
    assert data["usage"]["cost"] == pytest.approx(0.25)
    assert json.loads(json.dumps(data)) == summary(Journal.read(run.folder))


def test_an_interval_that_overflows_is_left_out(new_run):
    run = new_run()
    run.add(1.7e308, score=Score(1.7e308, [1.7e308] * 3))
    assert json.loads(json.dumps(summary(run.journal), allow_nan=False))["valid_interval"] is None


def test_files_are_written_before_any_node_works(new_run):
    run = new_run()
    write_views(run.kept(), report=False)
    assert {path.name for path in run.folder.iterdir()} == {"journal.jsonl", "results.tsv", "tree_plot.html"}
    assert rows(run) == []
    assert "no working node" in report(run)
    run.add(None, error="no GPU")
    assert "| 1 | no GPU |" in report(run.end("same_failure"))


@pytest.mark.parametrize("plan", ["=1+1", "+1", "-1", "@SUM(A1)", " \t=1", "\r=1"])
def test_formulas_stay_text_and_numbers_stay_numbers(new_run, plan):
    run = new_run()
    run.add(-0.123456789012, plan=plan)
    write_views(run.kept(), report=False)
    [row] = rows(run)
    assert (row["plan"], row["score"], row["trust"]) == (f"'{plan.strip()}", "-0.123456789012", "verified")


def test_every_file_marks_unverified_scores(new_run):
    run = new_run(unverified="the sandbox was off")
    run.add(0.5)
    assert "**The scores are unverified:** the sandbox was off" in report(run)
    assert "0.50000 unverified" in report(run)
    assert rows(run)[0]["trust"] == "unverified"
    data = summary(run.journal)
    assert (data["verified"], data["unverified"]) == (False, "the sandbox was off")


def test_report_tells_what_helped_and_what_failed(new_run):
    run = new_run(maximize=True)
    run.add(0.5, plan="start")
    run.add(0.7, "1", plan="add features")
    run.add(0.2, "1", plan="drop features")
    run.add(None, "2", error="no such column")
    helped, failed = (
        report(run.end(narrative="It went well.")).split("## What helped")[1].split("## What failed")
    )
    assert "0.2 better (beyond noise) | add features" in helped and "drop features" not in helped
    assert "drop features" in failed and "no such column" in failed and "It went well." in failed


def test_text_adds_no_markup_to_the_report_and_no_rows_to_the_table(nasty_run):
    markdown = report(nasty_run)
    markup, text = markup_and_text(markdown)
    assert not {"html_inline", "html_block", "link_open", "em_open", "code_block", "ordered_list_open"} & set(
        markup
    )
    assert markup.count("heading_open") == sum(line.startswith("#") for line in markdown.splitlines()) == 9
    assert "</script><img src=x onerror=alert(1)>" in text
    assert "**b** _i_ `c` [l](http://example.invalid) a|b" in text
    assert "\x1b" not in markdown
    assert [row["id"] for row in rows(nasty_run)] == ["1", "2", "3"]


def test_an_interval_stops_at_a_perfect_score_and_needs_some_spread(new_run):
    run = new_run(maximize=True, perfect=1.0)
    run.add(0.99, score=Score(0.99, [1, 1, 0.97]))
    run.add(1.0, score=Score(1.0, [1, 1, 1]))
    near, perfect = (node["interval"] for node in summary(run.journal)["nodes"])
    assert (near[0] < 0.99, near[1], perfect) == (True, 1, None)
