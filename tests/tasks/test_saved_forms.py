"""The same data, in every form in which people save it, gives the clean files' result."""

import functools
import gzip
import re
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import load_task

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "id": [f"{number:03}" for number in range(1, 81)],
        "town": rng.choice(["Málaga", "Köln", "Saint-Étienne, Loire"], 80),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=80), "D"),
        "balance": rng.integers(-3000, 3000, 80) + 0.25,
        "size": rng.integers(40, 200, 80) + 0.5,
        "region": rng.choice(["NA", "EU", "APAC"], 80),
    }
)
FILES = {
    "train": TABLE[:60],
    "test": TABLE[60:].drop(columns="region"),
    "sample_submission": TABLE[60:][["id"]].assign(region="NA")[::-1],
}


def text(suffix=".csv", encoding="utf-8", edit=str, number=None, **options):
    def save(table, stem):
        if number and "balance" in table:
            table = table.assign(balance=table.balance.map(number))
        Path(f"{stem}{suffix}").write_bytes(edit(table.to_csv(index=False, **options)).encode(encoding))

    return save


def packed(suffix):
    def save(table, stem):
        text()(table, stem)
        plain, archive = Path(f"{stem}.csv"), Path(f"{stem}{suffix}")
        if suffix == ".csv.gz":
            archive.write_bytes(gzip.compress(plain.read_bytes()))
        else:
            with zipfile.ZipFile(archive, "w") if suffix == ".zip" else tarfile.open(archive, "w:gz") as file:
                (file.write if suffix == ".zip" else file.add)(plain, plain.name)
        plain.unlink()

    return save


def with_units(table, stem):
    header, rows = table.to_csv(index=False).split("\n", 1)
    units = ",".join({"balance": "EUR", "size": "m²"}.get(name, "") for name in table)
    Path(f"{stem}.csv").write_text(f"{header}\n{units}\n{rows}", "utf-8")


def as_json(suffix, **options):
    def save(table, stem):
        table = table.astype({"day": str} if "day" in table else {})
        table.to_json(f"{stem}{suffix}", **options)

    return save


def as_records(table, stem):
    np.save(stem, table.to_records(index=False, column_dtypes=dict.fromkeys(["id", "town", "region"], "U30")))


def with_side_table(table, stem):
    text()(table, stem)
    pd.DataFrame({"town": ["Köln", "Málaga"], "people": [9, 5]}).to_csv(stem.with_name("towns.csv"))


FORMS = {
    "tsv": text(".tsv", sep="\t"),
    "Unicode text": text(".txt", "utf-16", sep="\t", lineterminator="\r\n"),
    "bars": text(sep="|"),
    "European": text(encoding="cp1252", sep=";", decimal=",", date_format="%d.%m.%Y", lineterminator="\r\n"),
    "sep line": text(sep=";", edit="sep=;\n{}".format),
    "BOM": text(encoding="utf-8-sig"),
    "all quoted": text(quoting=1),
    "day first": text(date_format="%d/%m/%Y"),
    "month first": text(date_format="%m/%d/%y"),
    "month names": text(date_format="%b %d, %Y"),
    "midnight": text(date_format="%d-%b-%Y 12:00 AM"),
    "money": text(number="${:,.2f}".format),
    "accounting": text(number=lambda value: f"$ ({-value:,})" if value < 0 else f"$ {value:,} "),
    "minus last": text(number=lambda value: f"{abs(value)}{'-' * (value < 0)}"),
    "title rows": text(edit="Report\n\n{}".format),
    "empty rows": text(edit=lambda content: content.replace("\n01", "\n\n,\n01") + ",\n\n\x1a"),
    "stray spaces": text(sep=";", edit=lambda content: re.sub("([;\n])", r" \1 ", content)),
    "units": with_units,
    "capitals": lambda table, stem: text(".CSV")(table, stem.with_name(stem.name.title())),
    "xlsx": lambda table, stem: table.to_excel(f"{stem}.xlsx", index=False),
    "Parquet": lambda table, stem: table.to_parquet(f"{stem}.parquet"),
    "JSON": as_json(".json", orient="records"),
    "JSON by column": as_json(".json"),
    "JSON split": as_json(".json", orient="split"),
    "JSON with schema": as_json(".json", orient="table", index=False),
    "JSON Lines": as_json(".jsonl", orient="records", lines=True),
    "npy": as_records,
    "zip": packed(".zip"),
    "gz": packed(".csv.gz"),
    "tar": packed(".tar.gz"),
    "a side table": with_side_table,
}


def result(save, names=FILES, data="data"):
    for folder in ("data", "scratch"):
        shutil.rmtree(folder, ignore_errors=True)
    Path("data").mkdir()
    for name in names:
        save(FILES[name], Path("data", name))
    task, question = load_task(next(Path().glob(data)), goal="Predict the region")
    fold, rows = task.split.folds[0], task.rows
    rows.write_view(Path("view"), fold.train, np.concatenate([fold.held, rows.unlabelled]))
    guesses = np.eye(3)[np.arange(len(rows.unlabelled) or 60) % 3]
    return {
        "question": question,
        "folds": [fold.held.tolist() for fold in task.split.folds],
        "submission": rows.submission(guesses),
        **{path.name: path.read_text("utf-8") for path in Path("view").iterdir()},
    }


@functools.cache
def clean_result():
    return result(text())


def test_the_clean_files_keep_their_ids_labels_and_cells():
    clean = clean_result()
    assert clean["question"].classes == ("APAC", "EU", "NA")
    assert clean["submission"].splitlines()[:3] == ["id,region", "080,EU", "079,APAC"]
    assert set(clean["train.csv"].splitlines()) < set(FILES["train"].to_csv(index=False).splitlines())


@pytest.mark.parametrize("form", FORMS)
def test_every_form(form):
    assert result(FORMS[form]) == clean_result()


@pytest.mark.parametrize("form", ["European", "xlsx", "zip"])
def test_a_single_file_and_a_test_file_with_no_sample(form):
    assert result(FORMS[form], ["train"], "data/*") == result(text(), ["train"])
    unsampled = result(FORMS[form], ["train", "test"])
    assert unsampled == result(text(), ["train", "test"])
    assert unsampled["submission"].splitlines()[1] == "061,APAC"


def test_an_npz_of_records():
    def save(table, stem):
        as_records(table, stem)
        np.savez(f"{stem}.npz", **{stem.name: np.load(f"{stem}.npy")})
        Path(f"{stem}.npy").unlink()

    assert result(save) == clean_result()
