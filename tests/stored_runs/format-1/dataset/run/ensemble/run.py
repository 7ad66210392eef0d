"""Runs each script in weights.json and averages their predictions into ./working/submission.csv.

Start it from a folder that holds input/, such as the run folder: python ensemble/run.py
"""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd

ID = 'id'
COLUMNS = ['price']
HERE, WORKING = Path(__file__).resolve().parent, Path("working")


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def loosely(text):
    """A script may write 007 as 7, or 1 as 1.0."""
    try:
        return repr(float(text))
    except ValueError:
        return {"true": "1.0", "false": "0.0"}.get(text.strip().lower(), text.strip())


def respell(found, known):
    exact, loose = set(known), {loosely(text): text for text in known}
    return [text if text in exact else loose.get(loosely(text), text) for text in found]


def predictions(script, ids):
    (WORKING / "probabilities.csv").unlink(missing_ok=True)
    subprocess.run([sys.executable, HERE / script], check=True)
    written = read(WORKING / "submission.csv")
    table = written[COLUMNS].astype(float)
    return table.set_axis(respell(written[ID], ids)).loc[ids]


WORKING.mkdir(exist_ok=True)
submission = read("input/sample_submission.csv")
weights = json.loads((HERE / "weights.json").read_text())
blend = sum(weight * predictions(script, submission[ID]) for script, weight in weights.items())
submission[COLUMNS] = blend.to_numpy()
submission.to_csv(WORKING / "submission.csv", index=False)
