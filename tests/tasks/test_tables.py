from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aide_tree import InputError
from aide_tree.tasks.dataset import delimited, tables
from aide_tree.tasks.dataset.spelling import respell
from aide_tree.tasks.dataset.tables import read_table

CLEAN = "id,town,day,price\n007,Málaga,2024-01-13,1200.5\n008,NA,2024-02-01,3.25\n"
EUROPEAN = "id;town;day;price\r\n007;Málaga;13.01.2024;1.200,5\r\n008;NA;01.02.2024;3,25\r\n"
ROWS = [["007", "Málaga", "2024-01-13", "1200.5"], ["008", "NA", "2024-02-01", "3.25"]]
RECORDS = [
    '{"id": "007", "town": "Málaga", "day": "2024-01-13", "price": 1200.5}',
    '{"id": "008", "town": "NA", "day": "2024-02-01", "price": 3.25}',
]
FORMS = {
    "clean.csv": CLEAN.encode(),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "windows.csv": EUROPEAN.encode("cp1252"),
    "unicode.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "old_mac.csv": CLEAN.replace("\n", "\r").encode(),
    "excel.csv": f"sep=;\r\n{EUROPEAN}".encode(),
    "titled.csv": f"Sales, 2024\n\n{EUROPEAN}".encode(),
    "padded.csv": f"Sales,,,\n,,,\n{CLEAN},,,\n\n".encode(),
    "summed.csv": f"{CLEAN}Total,,,1203.75\n".encode(),
    "spaced.csv": CLEAN.replace(",", " , ").encode(),
    "trailing.csv": CLEAN.replace("5\n", "5,\n").encode(),
    "american.csv": b'id,town,day,price\n007,M\xc3\xa1laga,1/13/2024,"$1,200.5"\n008,NA,2/1/2024,$3.25\n',
    "units.csv": CLEAN.replace("price\n", "price\n,,-,-\n").encode(),
    "grouped.csv": f"Where,,When,What\n{CLEAN}".encode(),
    "pasted.csv": f"```csv\n{CLEAN}```\n".encode(),
    "lines.json": "\n".join(RECORDS).encode(),
    "records.json": f"[{','.join(RECORDS)}]".encode(),
}


def read(content, name="table.csv"):
    Path(name).write_bytes(content)
    return respell([read_table(Path(name))])[0]


@pytest.mark.parametrize("name", FORMS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(name):
    table = read(FORMS[name], name)
    assert (list(table.columns), table.to_numpy().tolist()) == (["id", "town", "day", "price"], ROWS)


def test_valid_utf8_is_never_taken_for_another_encoding():
    assert read("id,name\n1,Faë Nölâ-Muçlävé\n2,Köln\n".encode()).iloc[0, 1] == "Faë Nölâ-Muçlävé"


def test_marks_inside_cells_are_not_separators():
    assert read(b"id,tags\n" + b"1,a;b;c;d\n" * 20).iloc[0].tolist() == ["1", "a;b;c;d"]
    assert read(b'id,text\n1,"two\nlines; and, more"\n2,x\n').iloc[0, 1] == "two\nlines; and, more"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n", "no rows"),
        (b",,\n,,\n", "no rows"),
        (b"a,a\n1,2\n", "two columns named 'a'"),
        (b"a,b\n1,2\n1,2\n3,4,5\n", "row 3 has more cells"),
        (b'a,b\n1,2\n3,"4\n', "Cannot read"),
        (bytes(range(256)) * 4, "not a text file"),
        (b"day,y\n01/02/2024,1\n03/04/2024,2\n", "day or the month may come first"),
        (b'x,y\n"1,234",1\n"2,345",2\n', "decimals or thousands"),
    ],
)
def test_a_broken_or_ambiguous_file_says_why(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_workbook_and_a_parquet_file_read_like_the_clean_one():
    table = pd.DataFrame(ROWS, columns=["id", "town", "day", "price"]).astype(
        {"day": "datetime64[s]", "price": float}
    )
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame([["Read me"]]).to_excel(book, sheet_name="Notes", index=False, header=False)
        table.to_excel(book, sheet_name="Sales", index=False, startrow=2)
        book.sheets["Sales"]["A1"] = "Sales in 2024"
    table.to_parquet("sales[1].parquet")
    for name in ("book.xlsx", "sales[1].parquet"):
        assert respell([read_table(Path(name))])[0].to_numpy().tolist() == ROWS


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.npy"])
def test_a_damaged_binary_file_says_so(name):
    with pytest.raises(InputError, match=f"Cannot read {name}"):
        read(b"id,price\n1,2\n", name)


def test_a_table_too_large_for_memory_is_refused_unread():
    with Path("huge.csv").open("wb") as file:
        file.truncate(1 << 40)
    with pytest.raises(InputError, match="memory allows a table of"):
        read_table(Path("huge.csv"))


def test_dots_are_thousands_only_where_the_file_has_decimal_commas():
    assert read(b"a;b\n1.200;0,5\n13.500;2\n").a.tolist() == ["1200", "13500"]
    assert read(b"a;b\n1.200;5\n13.500;2\n").a.tolist() == ["1.200", "13.500"]


def test_later_rows_are_read_with_the_habits_of_the_first():
    habits = {}
    respell([pd.DataFrame({"area": ["1.250,5", "80"], "day": ["13/04/2024", "01/05/2024"]})], habits)
    later = respell([pd.DataFrame({"area": ["1.250"], "day": ["03/04/2024"]})], habits)[0]
    assert later.iloc[0].tolist() == ["1250", "2024-04-03"]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet", "a.npy"])
def test_the_limit_is_on_the_size_in_memory(name, monkeypatch):
    table = pd.DataFrame(np.zeros((50_000, 4), "u1")).add_prefix("x")
    table.to_csv("a.csv", index=False)
    table.to_json("a.jsonl", orient="records", lines=True)
    table.to_parquet("a.parquet")
    np.save("a.npy", table)
    assert read_table(Path(name)).shape == table.shape
    monkeypatch.setattr(tables, "SHARE_OF_MEMORY", 1e6 / tables.measure().memory)
    with pytest.raises(InputError, match="memory allows a table of 1 MB"):
        read_table(Path(name))


def test_a_workbook_has_a_limit_of_its_own(monkeypatch):
    pd.DataFrame(np.zeros((1000, 4))).to_excel("a.xlsx")
    monkeypatch.setattr(tables, "MAX_WORKBOOK", 3 * Path("a.xlsx").stat().st_size)
    with pytest.raises(InputError, match="Save it as CSV"):
        read_table(Path("a.xlsx"))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-32"])
def test_a_long_file_whose_first_accent_comes_late(encoding):
    table = read(("id,town\n" + "1,Newcastle upon Tyne\n" * 60_000 + "2,Málaga\n").encode(encoding))
    assert (len(table), table.town.iloc[-1]) == (60_001, "Málaga")


@pytest.mark.parametrize("row", [2000, 2001, 2002])
@pytest.mark.parametrize("cells", [b"1,2,3\n", b"1,2,3,4,5\n"])
def test_extra_cells_are_noticed_between_the_parts_of_a_file(row, cells, monkeypatch):
    monkeypatch.setattr(delimited, "CELLS_AT_ONCE", 1)
    with pytest.raises(InputError, match=r"more cells|fields in line"):
        read(b"a,b\n" + b"1,2\n" * (row - 1) + cells + b"1,2\n")


@pytest.mark.parametrize(
    ("cells", "plain"),
    [
        (
            ["(1,234.50)", "$ (2.00)", "($3.5)", "$ -  ", "4.5-", "-"],
            ["-1234.50", "-2.00", "-3.5", "0", "-4.5", ""],
        ),
        (["(1.234,50 €)", "2\u202f000,5"], ["-1234.50", "2000.5"]),
        (["#DIV/0!", "1.5", "#7"], ["", "1.5", "#7"]),
        (["(555) 123", "(12) 3"], ["(555) 123", "(12) 3"]),
        (["13/1/24 1:05 PM", "2/1/24", "NA"], ["2024-01-13 13:05:00", "2024-01-02 00:00:00", ""]),
        (["2023Q4", "2024-Q1", ""], ["2023-10-01", "2024-01-01", ""]),
    ],
)
def test_spellings(cells, plain):
    assert read(pd.DataFrame({"x": cells}).to_csv().encode()).x.tolist() == plain


def test_a_first_row_with_a_word_for_a_gap_is_not_units():
    assert len(read(b"town,size,age\nAsh,unknown,unknown\nElm,1,2\nOak,3,4\n")) == 3
    assert len(read(b"town,size,age\nAsh,m2,years\nElm,1,2\nOak,3,4\n")) == 2


def test_midnight_keeps_its_time_among_other_times_in_a_workbook():
    times = ["2024-01-01 00:00:00", "2024-01-01 01:00:00"]
    pd.DataFrame({"at": pd.to_datetime(times), "y": 1}).to_excel("a.xlsx", index=False)
    assert read_table(Path("a.xlsx"))["at"].tolist() == times


def test_parquet_keeps_a_named_index_and_long_ids_beside_gaps():
    owners = pd.array([10**18 + 1, None], "Int64")
    pd.DataFrame({"owner": owners}, pd.Index([7, 3], name="id")).to_parquet("a.parquet")
    assert read_table(Path("a.parquet")).to_dict("list") == {"owner": [str(10**18 + 1), ""], "id": ["7", "3"]}


@pytest.mark.parametrize("padding", ["", " ", "  "])
def test_a_long_file_of_one_line_is_not_misjudged_where_its_sample_ends(padding):
    words = "東京都" * 300_000
    assert read(f'{padding}[{{"town": "{words}"}}]'.encode(), "a.json").town.tolist() == [words]
