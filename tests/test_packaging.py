import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_an_installed_wheel_runs_the_example_from_any_folder():
    for name in ("aide_tree", "templates", "example_tasks"):
        shutil.copytree(ROOT / name, Path("source", name))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "source")
    install = [
        "install",
        "-q",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        "site",
        "./source",
    ]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    shipped = {path.relative_to("site") for path in Path("site/aide_tree").rglob("*.py")}
    assert {path.relative_to("source") for path in Path("source/aide_tree").rglob("*.py")} <= shipped

    words = ["data_dir=example_tasks/house_prices", "goal=Predict the price", "eval=RMSLE", "agent.steps=1"]
    site = Path("site").absolute()
    subprocess.run([site / "bin" / "aide", *words], env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    assert f"data_dir: {site}/aide_tree/example_tasks" in Path("logs/0-house_prices/config.yaml").read_text()


def test_a_checkout_finds_its_templates_and_examples_with_nothing_installed():
    """As after `pip install .`, when Python starts in the checkout. -S leaves out an editable install."""
    code = "import aide_tree.templates as a, aide_tree.example_tasks as b; print(a.__file__, b.__file__)"
    found = subprocess.check_output([sys.executable, "-S", "-c", code], cwd=ROOT, text=True)
    assert found == f"{ROOT}/templates/__init__.py {ROOT}/example_tasks/__init__.py\n"
