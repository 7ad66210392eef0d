from pathlib import Path

import pandas as pd
import pytest

from aide_tree import InputError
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
