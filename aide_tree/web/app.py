"""The page. Streamlit reads most strings as Markdown, so others' text goes only to `text` and `code`."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from aide_tree.errors import InputError
from aide_tree.tree import Journal
from aide_tree.tree.journal import FILE_NAME
from aide_tree.views import facts
from aide_tree.views.text import line, plain
from aide_tree.web import form, tree
from aide_tree.web.access import Access
from aide_tree.web.runs import Run, Runs

_STYLE = "<style>.stMainBlockContainer { padding: 4rem 2rem 1rem }</style>"


def draw(runs: Runs) -> None:
    st.set_page_config("aide-tree", layout="wide", initial_sidebar_state=350)
    st.html(_STYLE)
    with st.sidebar:
        st.header("aide-tree")
        data, settings = form.ask_task(runs.config)
        access = form.ask_access(runs.config)
        pressed = st.button("Run", type="primary", width="stretch")
    notice, bar = st.container(), st.container(horizontal=True, vertical_alignment="bottom")
    if pressed:
        with notice, _refusals():
            st.query_params["run"] = runs.start(data, settings, access).name
    run = runs.find(st.query_params.get("run", ""))
    if run and run.name != st.query_params["run"]:
        st.query_params["run"] = run.name
    if run is None:
        with bar:
            _choose(runs, None)
        st.info("Pick an example on the left, or bring your own data, and press Run.")
        return
    with _refusals():
        try:
            seen = _outline(runs, run)  # First, so that any later change is noticed.
        finally:
            with bar:
                _choose(runs, run.name)
        with bar:
            _controls(runs, run, access, notice)
        _show(runs, run, seen)


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as problem:
        _complain(str(problem))


def _complain(text: str) -> None:
    with st.container(border=True, gap=None):
        st.markdown(":red[**Error**]")
        st.text(line(text, 1000))


def _choose(runs: Runs, shown: str | None) -> None:
    names = runs.names()
    names = [shown, *names] if shown and shown not in names else names
    labels = {f"{name} ({runs.state(name)})": name for name in names}
    index = names.index(shown) if shown else None
    key = "runs " + ("" if index is None else list(labels)[index])  # A new label needs a new widget.

    def chosen() -> None:
        st.query_params["run"] = labels.get(st.session_state[key], shown or "")

    st.session_state.pop(key, None)
    st.selectbox("Runs", labels, index, key=key, on_change=chosen, placeholder="Open a past run")


def _controls(runs: Runs, run: Run, access: Access, notice: DeltaGenerator) -> None:
    if (state := runs.state(run.name)) == "live":
        elsewhere = None if run.ours else "It was started elsewhere. Stop it there."
        st.button("Stop", on_click=run.stop, disabled=not run.ours, help=elsewhere)
    elif journal := _journal(run):
        steps = journal.config["agent"]["steps"]
        steps = steps and steps + 10 * (state == "done")
        steps = st.number_input("Steps in all", min_value=1, value=steps, width=140)
        label = "Resume with no key" if access.keyless else "Resume with a model"
        if st.button(label, help="As chosen on the left."):
            with notice, _refusals():
                runs.resume(run, steps, access)
                st.rerun()


def _show(runs: Runs, run: Run, seen: object) -> None:
    every, journal = 1 if runs.state(run.name) == "live" else None, _journal(run)

    @st.fragment(run_every=every)
    def status() -> None:
        if _outline(runs, run) != seen:
            st.rerun()
        if error := run.error():
            _complain(error)
        elif every:
            st.text(line(run.output().rstrip().rpartition("\n")[2], 130) or "Running")
        elif journal:
            st.text(line(facts.why_stopped(journal)) if journal.ending else "It was killed, or it crashed.")
        else:
            st.text("It stopped before the search began.")

    @st.fragment(run_every=every)
    def log() -> None:
        with st.container(height=600, border=False, autoscroll=True):
            st.code(plain(run.output()) or "There is no log here.", language=None, wrap_lines=True)

    status()
    if journal is None:
        if not (every or run.error()):
            log()
        return
    tree_tab, log_tab, code_tab, files_tab = st.tabs(["Tree", "Log", "Best code", "Downloads"])
    tree_tab.iframe(tree.address(run), height=760, alt="The tree")
    with log_tab:
        log()
    if best := journal.tree.best:
        code_tab.code(plain(best.code), line_numbers=True)
    else:
        code_tab.text("No script has worked yet.")
    with files_tab:
        _downloads(journal)


def _downloads(journal: Journal) -> None:
    assert journal.folder
    for name, what in (facts.files(journal) | {"results.tsv": "a row for each node"}).items():
        path = journal.folder / name
        name = f"{path.name}.zip" if path.is_dir() else name
        with st.container(horizontal=True, vertical_alignment="center"):
            st.download_button(name, partial(_content, path), name, on_click="ignore", width=200)
            st.text(what)


def _content(path: Path) -> bytes:
    if not path.is_dir():
        return path.read_bytes()
    with tempfile.TemporaryDirectory() as scratch:
        return Path(shutil.make_archive(f"{scratch}/files", "zip", path.parent, path.name)).read_bytes()


def _outline(runs: Runs, run: Run) -> object:
    """Changes when the parts that do not refresh themselves would. It runs each second."""
    files = run.folder and (set(run.folder.glob("[!.]*")), tree.written(run.folder / "best_solution.py"))
    return runs.state(run.name), tree.address(run), files


def _journal(run: Run) -> Journal | None:
    return _read(run.folder, (run.folder / FILE_NAME).stat().st_size) if run.folder else None


@lru_cache(4)
def _read(folder: Path, size: int) -> Journal:
    return Journal.read(folder)
