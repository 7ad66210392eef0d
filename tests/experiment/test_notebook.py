import networkx as nx
import pytest
from support import script, search

from aide_tree import Experiment, InputError


def test_an_experiment_and_its_solution_give_a_table_a_graph_and_a_display():
    goal = "Predict the price <img src=x onerror=alert(1)>"
    journal = search(script(), "1 / 0\n", goal=goal)
    experiment = Experiment.resume(journal.folder, quiet=True, agent={"portfolio": True})
    best = experiment.run(steps=1)
    for shown in (experiment, best):
        table, graph, html = shown.to_dataframe(), shown.to_networkx(), shown._repr_html_()
        assert list(table.status) == ["ok", "buggy", "ok"] and table.score.min() == best.valid_metric
        assert graph.nodes[graph.graph["best"]]["code"] == best.code == table.code[table.score.idxmin()]
        assert "&lt;img src=x" in html and "<img" not in html and html.count("<iframe") == 1
    nx.write_graphml(graph, "tree.graphml")


def test_a_fix_is_an_edge_from_its_parent():
    settings = {"agent__search__num_drafts": 1, "agent__search__debug_prob": 1}
    graph = Experiment.resume(search("1 / 0\n", script(), **settings).folder).to_networkx()
    assert list(graph.edges(data="operator")) == [("1", "2", "debug")]


def test_before_a_run_there_is_nothing_to_show():
    experiment = Experiment("data", "Predict the price")
    assert (experiment._repr_html_(), repr(experiment)) == (
        None,
        "<Experiment 'Predict the price', not yet run>",
    )
    with pytest.raises(InputError, match=r"Call run\(\) first"):
        experiment.to_dataframe()
