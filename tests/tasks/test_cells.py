"""What is done to a whole column at once agrees with doing it cell by cell."""

from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import example, given
from hypothesis import strategies as st

from aide_tree.tasks.dataset.cells import loose, loosely, numbers, write_table

CELLS = st.one_of(
    st.text('0123456789.-+e ,"\nxé_', max_size=6),
    st.floats().map(repr),
    st.integers().map("{:03}".format),
    st.sampled_from(["True", "false", "NA", "Infinity", " b ", "nan", "1.50", "1000000000000000001.0"]),
)


@given(st.lists(CELLS, max_size=20))
def test_a_column_is_loosened_like_its_cells(cells):
    column = pd.Series(cells, index=[7] * len(cells), dtype=str)
    assert loose(column).tolist() == [loosely(cell) for cell in cells]
    assert loose(column).index.equals(column.index)


def test_numbers():
    cells = ["1", "+2.5", " 007 ", "-.5e1", "3.", "-inf", "", "NA", "1,5", "0x10", "1e", "."]
    np.testing.assert_array_equal(numbers(pd.Series(cells)), [1, 2.5, 7, -5, 3, -np.inf, *[np.nan] * 6])


@given(st.lists(st.tuples(CELLS, CELLS, st.floats()), max_size=8), st.integers(1, 3))
@example([("", "", 1.0)], 1)
def test_a_table_is_written_as_pandas_writes_it(rows, width):
    table = pd.DataFrame(rows, columns=["a,b", "c", "d"]).iloc[:, :width]
    write_table(table, Path("all.csv"))
    write_table(table, Path("some.csv"), np.arange(len(table))[1::2])
    assert Path("all.csv").read_bytes() == table.to_csv(index=False).encode()
    assert Path("some.csv").read_bytes() == table[1::2].to_csv(index=False).encode()
