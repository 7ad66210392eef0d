import pytest

from aide_tree.tree import Gain, Move
from aide_tree.views import panel, show
from aide_tree.views.report import markdown_report


def add_child(run, name, value, gain=None, columns=3, **fields):
    move = Move("generator", ("1",), name, id=str(run.journal.tree.next_id))
    run.journal.begin(move)
    run.finish(move, value, gain=gain, output=f"New columns from the generator: {columns}\n", **fields)


@pytest.mark.parametrize(
    ("maximize", "gain", "columns", "expected"),
    [
        (False, Gain(0.02, 0.01), 3, ["-0.02", "-0.03 to -0.01", "better"]),
        (True, Gain(0.02, 0.01), 3, ["+0.02", "+0.01 to +0.03", "better"]),
        (False, Gain(-0.02, 0.01), 3, ["+0.02", "+0.01 to +0.03", "worse"]),
        (False, Gain(0.01, 0.03), 3, ["-0.01", "-0.04 to +0.02", "within noise"]),
        (False, Gain(0.01), 3, ["-0.01", "", "noise unknown"]),
        (False, Gain(0, 0), 3, ["0", "", "no change"]),
        (False, Gain(0.02, 0.01), 0, ["-0.02", "-0.03 to -0.01", "nothing to work on"]),
    ],
)
def test_a_difference_is_child_minus_control(new_run, maximize, gain, columns, expected):
    run = new_run(maximize=maximize)
    run.add(0.5, operator="seed", by_model=False)
    add_child(run, "GroupBy", 0.48, gain, columns)
    assert panel.rows(run.journal)[1] == ["2", "GroupBy", str(columns), "0.48000", *expected]


def test_the_table_is_in_the_terminal_and_the_report_with_any_failure(new_run, capsys):
    run = new_run()
    run.add(0.5, operator="seed", by_model=False)
    assert "generator panel" not in markdown_report(run.journal)
    add_child(run, "GroupBy", 0.48, Gain(0.02, 0.01))
    add_child(run, "RSFC", None, error="[red]a|b")
    show(run.end().kept())
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"2 GroupBy 3 0.48000 -0.02 -0.03 to -0.01 better", "3 RSFC failed: [red]a|b"} <= set(lines)
    report = markdown_report(run.journal).splitlines()
    assert r"| 2 | GroupBy | 3 | 0.48000 | \-0.02 | \-0.03 to -0.01 | better |" in report
    assert r"| 3 | RSFC |  |  |  |  | failed: \[red\]a\|b |" in report
