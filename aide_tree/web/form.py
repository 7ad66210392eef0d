"""The sidebar: what to run, and with which model."""

import streamlit as st

from aide_tree.config import Config
from aide_tree.errors import InputError
from aide_tree.experiment.folders import EXAMPLES
from aide_tree.llm import choose_backends
from aide_tree.llm.providers import ANTHROPIC, GEMINI, OPENAI, OPENROUTER
from aide_tree.web.access import Access
from aide_tree.web.runs import Data

# The goal and the metric of each.
TASKS = {
    "house_prices": ("Predict the sale price", "RMSLE"),
    "bitcoin_price": ("Build a time series forecasting model for bitcoin close price.", "RMSLE"),
    "digits": ("Recognise the digit in each picture", "accuracy"),
    "artwork_years": ("Predict the year in which each work was made", "MAE"),
}
_NO_KEY, _SET_UP = "No key", "As set up on this machine"
_PASTED = {"OpenAI": OPENAI, "Anthropic": ANTHROPIC, "Gemini": GEMINI, "OpenRouter": OPENROUTER}


def ask_task(config: Config) -> tuple[Data, dict[str, str]]:
    """The data and the settings, for `Runs.start`."""
    sources = ["Example", "Upload", "Folder"]
    source = st.radio("Data", sources, index=2 if config.data_dir else 0, horizontal=True)
    data: Data
    example, goal, metric = "", config.goal or "", config.eval or ""
    if source == "Example":
        example = st.selectbox("Example", list(TASKS), label_visibility="collapsed")
        data, (goal, metric) = f"{EXAMPLES}/{example}", TASKS[example]
    elif source == "Upload":
        files = st.file_uploader("Files", accept_multiple_files=True, label_visibility="collapsed")
        data = [(file.name, file.getvalue()) for file in files]
    else:
        data = st.text_input("Path on this machine", config.data_dir or "").strip()
    goal = st.text_area("Goal", goal, height=68, key=f"goal {example}", placeholder="Predict the price")
    left, right = st.columns(2)
    metric = left.text_input("Metric", metric, key=f"metric {example}", placeholder="Inferred")
    steps = right.number_input("Steps", min_value=1, value=config.agent.step_limit)
    return data, {"goal": goal, "eval": metric, "agent.steps": str(steps or "")}


def ask_access(config: Config) -> Access:
    choice = st.selectbox(
        "Model",
        [_NO_KEY, _SET_UP, *_PASTED],
        index=int(_has_model(config)),
        format_func=lambda choice: f"Paste a key: {choice}" if choice in _PASTED else choice,
    )
    if choice == _NO_KEY:
        st.caption("The built-in portfolio runs, and nothing leaves this machine.")
        return Access(keyless=True)
    if provider := _PASTED.get(choice):
        key = st.text_input(f"{choice} key", type="password", autocomplete="off", help="It is never saved.")
        model = st.text_input("Model name", placeholder=provider.coding_model, key=choice)
        return Access(provider=provider, key=key.strip(), model=model.strip())
    model = st.text_input(
        "Model name", config.agent.code.model or "", placeholder="From the environment or .env"
    )
    return Access(model=model.strip())


def _has_model(config: Config) -> bool:
    if "has_model" not in st.session_state:
        try:
            st.session_state.has_model = choose_backends(config) is not None
        except InputError:  # Then a run should fail and say why, rather than quietly use none.
            st.session_state.has_model = True
    return bool(st.session_state.has_model)
