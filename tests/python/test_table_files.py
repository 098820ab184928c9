"""`python -m gpuoffload put` gives the columns that pyarrow and pandas read from their files."""

import gzip
import os
import pty
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from gpuoffload.__main__ import main

ROWS = 500
RANDOM = np.random.default_rng(0)
TABLE = pa.table(
    {
        "id": np.arange(ROWS) + 2**60,
        "price": pa.array(RANDOM.normal(size=ROWS), mask=np.arange(ROWS) % 7 == 0),
        "sold": RANDOM.random(ROWS) < 0.5,
        "day": np.arange(ROWS).astype("M8[D]"),
        "city": ["Oslo"] * ROWS,
        "count": [*range(ROWS - 1), None],
    }
)
VECTORS = RANDOM.random((ROWS, 4), np.float32)
RICH = TABLE.append_column("vector", pa.FixedSizeListArray.from_arrays(VECTORS.ravel(), 4))
RICH = RICH.append_column("tax", [[Decimal(n) / 100 for n in range(ROWS)]])


@pytest.fixture
def put(cpu, cpu_daemon, tmp_path, monkeypatch, capsys):
    """Runs the command in this process, with small batches. Gives the columns and its messages."""
    monkeypatch.setattr("gpuoffload._tables.binary_files._MAX_BATCH_ROWS", 200)
    monkeypatch.setattr("gpuoffload._tables.csv_file._BLOCK_BYTES", 8192)
    monkeypatch.setenv("GPUOFFLOAD_SOCKET", str(cpu_daemon.socket))
    monkeypatch.chdir(tmp_path)
    before = cpu.publish("table", [0])

    def run(file, *options, status=0):
        if isinstance(file, bytes):
            (tmp_path / "data.csv").write_bytes(file)
            file = "data.csv"
        monkeypatch.setattr(sys, "argv", ["", "put", "table", file, *options])
        assert main() == status, capsys.readouterr().err
        table, messages = cpu.open("table"), capsys.readouterr().err
        if status:
            assert table.version == before and file in messages
            return messages
        return {key: array.to_numpy() for key, array in table.items()}, messages

    yield run
    cpu.unpublish("table")


def assert_columns(found, table, names):
    assert list(found) == names
    for name in names:
        np.testing.assert_array_equal(found[name], table[name].to_numpy(), strict=True)


def write_arrow(new, path):
    with new(path, RICH.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(RICH, 200)


WRITERS = {
    "parquet": lambda path: pq.write_table(RICH, path, row_group_size=300),
    "arrow": lambda path: write_arrow(pa.ipc.new_file, path),
    "stream": lambda path: write_arrow(pa.ipc.new_stream, path),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_binary_files(put, kind):
    WRITERS[kind]("data")
    assert "no column 'prize'; it has 'id', " in put("data", "--columns", "prize", status=1)
    assert "cannot load column 'count'" in put("data", "--columns", "id,count", status=1)
    assert "not a CSV file" in put("data", "--separator", ";", status=1)
    columns, messages = put("data")
    np.testing.assert_array_equal(columns.pop("vector"), VECTORS, strict=True)
    assert_columns(columns, TABLE, ["id", "price", "sold", "day"])
    causes = dict(line.split(": ", 2)[1:] for line in messages.splitlines())
    assert len(causes) == 3 and "strings" in causes["left out column 'city'"]
    assert "row 500 has no value" in causes["left out column 'count'"]
    assert "decimals" in causes["left out column 'tax'"] and messages.count("--float") == 2

    columns, messages = put("data", "--columns", "tax,count", "--float", "count,tax")
    assert columns.pop("tax").tolist() == [n / 100 for n in range(ROWS)] and not messages
    assert_columns(columns, TABLE, ["count"])


@pytest.mark.parametrize("kind", WRITERS)
def test_a_truncated_file_publishes_nothing(put, kind):
    WRITERS[kind]("data")
    os.truncate("data", os.path.getsize("data") - 100)
    assert "cannot read" in put("data", status=1)


def test_columns_of_other_types_are_left_out(put):
    others = {
        "struct": [{"a": 1}] * 2,
        "structs": [[{"a": 1}]] * 2,
        "ragged": [[1], [2, 3]],
        "nothing": [None] * 2,
        "uuid": pa.array([bytes(16)] * 2, pa.uuid()),
        "labels": pa.array(["a", "b"]).dictionary_encode(),
        "line\nbreak": [1, 2],
    }
    pq.write_table(pa.table({**others, "struct.a": [[1, 2], [3, 4]]}), "data")
    columns, messages = put("data")
    assert {key: x.tolist() for key, x in columns.items()} == {"struct.a": [[1, 2], [3, 4]]}
    assert all(f"left out column {name!r}" in messages for name in others)


def test_files_of_pandas_and_appending(put):
    frame = pd.DataFrame({"n": [1, 2], "x": [0.1, None], "at": pd.to_datetime([10**18 + 1, 0])})
    frame.to_parquet("a.parquet")
    frame.to_feather("a.feather")
    frame.to_csv("a.csv.gz")
    frame[:0].to_parquet("empty.parquet")
    assert len(put("empty.parquet")[0]["n"]) == 0
    for path in "a.parquet", "a.feather", "a.csv.gz":
        columns, _ = put(path, "--append")
    assert_columns(columns, pd.concat([frame] * 3), list(frame))


def test_csv_as_pyarrow_reads_it(put):
    """The last rows change what the first block says about three columns."""
    late = {"whole": [*range(ROWS - 1), 0.5], "late": [None] * (ROWS - 1) + [0.25]}
    late["stray"] = [*map(str, range(ROWS - 2)), "n.a.", "1"]
    pyarrow.csv.write_csv(pa.table({**dict(zip(TABLE.column_names, TABLE)), **late}), "data.csv")
    columns, messages = put("data.csv")
    names = ["id", "price", "sold", "day", "whole", "late"]
    assert_columns(columns, pyarrow.csv.read_csv("data.csv"), names)
    assert "'stray': row 500 has 'n.a.'" in messages and "'count': row 501 has no" in messages
    assert "'city': it is text, since row 2 has 'Oslo'" in messages


def test_a_long_file_of_unknown_length(put):
    columns, _ = put("\n".join(["n", *map(str, range(40_000))]).encode())
    assert columns["n"].tolist() == list(range(40_000))


CLEAN = "n,größe\n1,2.5\n3,-4\n"
SAME = {
    "bom and crlf": [CLEAN.replace("\n", "\r\n").encode("utf-8-sig")],
    "blank lines": [f"\n{CLEAN}  \n\n".encode()],
    "empty rows": [f"{CLEAN},\n , \n,,,\n".encode()],
    "many empty rows": [CLEAN.encode() + b",\r\n" * 6000],
    "spaces": [CLEAN.replace(",", " , ").encode()],
    "quotes": ['"n","größe"\n"1","2.5"\n"3","-4"'.encode()],
    "tabs": [CLEAN.replace(",", "\t").encode(), "--separator", "tab"],
    "european": ["n;größe\n1;2,5\n3;-4\n".encode(), "--separator", ";", "--decimal", ","],
    "utf-16": [CLEAN.encode("utf-16"), "--encoding", "utf-16"],
    "latin-1": [CLEAN.encode("latin-1"), "--encoding", "latin-1"],
    "title": [f"Sales\n\n{CLEAN}".encode(), "--skip-rows", "2"],
    "no header": [b"1,2.5\n3,-4\n", "--names", "n,größe"],
}


@pytest.mark.parametrize("case", SAME)
def test_a_variation_gives_the_same_columns_or_names_its_option(put, case):
    contents, *options = SAME[case]
    if options:
        assert options[0] in put(contents, status=1)
    columns, messages = put(contents, *options)
    assert {key: x.tolist() for key, x in columns.items()} == {"n": [1, 3], "größe": [2.5, -4]}
    assert not messages


REFUSED = {
    "empty": (b"", "Empty"),
    "only a header": (b"a,b\n", "no rows"),
    "short row": (b"a,b\n1,2\n3\n", "Row #3: Expected 2 columns"),
    "twice": (b"a,a\n1,2\n", "two columns called 'a'"),
    "decimal comma": (b'a\n"1,5"\n', "--decimal"),
    "total": (b"city,n\nOslo,1\nBern,2\nTotal:,3\n", "count the others twice"),
    "late total": (b"id,n\n" + b"1,1\n" * 3000 + b"Total,3000\n", "count the others twice"),
    "total and a late type": (b"c,n\n" + b"a,1\n" * 3000 + b"b,.5\nSum,3000.5\n", "others twice"),
    "total and empty rows": (b"city,n\nOslo,1\nTotal,1\n,\n", "count the others twice"),
    "total after a stray": (b"id,n\n" + b"1,1\n" * 3000 + b"x,1\nTotal,3001\n", "others twice"),
    "only empty rows": (b"a,b\n,\n", "no rows"),
    "dates and no header": (b"2024-01-01,true\n2024-01-02,false\n", "no header"),
    "open quote": (b'n,c\n1,a\n2,"b\n3,c\n', "quote in line 3"),
    "cut off in a quote": (b'a,b\n1,2\n3,"4.2', "quote in line 3"),
    "long open quote": (b'n,c\n1,a\n2,"b\n' + b"3,c\n" * 9000, "quote"),
    "padded title": (b"Sales,\na,b\n1,2\n", "--skip-rows"),
    "only text": (b"a\n\x1b[2J\n", r"'\x1b[2J'"),
    "controls in an error": (b"a\n\x1b[2J,1\n", r"\x1b[2J,1"),
    "binary": (gzip.compress(b"a\n1\n", mtime=0), "not Parquet, Arrow or CSV"),
    "absent": ("absent.csv", "No such file"),
    "folder": (".", "directory"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals_name_the_cause(put, case):
    contents, saying = REFUSED[case]
    assert saying in put(contents, status=1)


def test_only_rows_with_nothing_in_them_are_dropped_from_the_end(put):
    for contents in b"x,c\n1.5,a\n,b\n,\n", b"x,y\n1.5,1\nnan,NA\n,\n", b'x\n1.5\n""\n':
        np.testing.assert_array_equal(put(contents, "--columns", "x")[0]["x"], [1.5, np.nan])


def test_a_line_break_in_quotes_is_told_from_an_open_quote(put):
    assert "quote in line 2" in put(b'n,c\n1,"a\n2,b', "--columns", "n", status=1)
    assert put(b'n,c\n1,"a\n2,b"\n,\n')[0]["n"].tolist() == [1]


STRAY_QUOTES = {
    "last column": (b'n,c\n1,a\n2,"b\n3,c\n4,"d\n5,e\n', 3),
    "first column": (b'c,n\n"a,1\nb,2\n"c,3\n', 2),
    "among numbers": (b'x,n\n"1,1\n2,2\n"3,3\n', 2),
    "before a proper pair": (b'c,n,d\r"a,1,\r"b",2,\r', 2),
    "header": (b'n,"c\n1,a\n2,"b\n3,c\n', 1),
    "late": (b"c,n\n" + b'"a\nb",1\n' * 2000 + b'"a,1\n"b,2\n', 4002),
    "repeated names": (b'n,,\n1,a,"b\n2,a,"c\n3,a,d\n', 2),
}


@pytest.mark.parametrize("case", STRAY_QUOTES)
def test_two_stray_quotes_merge_no_rows(put, case):
    contents, line = STRAY_QUOTES[case]
    for options in (), ("--columns", "n"):
        assert f"quote in line {line} " in put(contents, *options, status=1)


def test_stray_quotes_in_a_compressed_file(put, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b'n,c\n-1,"a\n2,"b\n'))
    assert "quote in line 2 " in put("a.csv.gz", status=1)
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(b"a,b\n" + b"1,2\n" * 300000 + b'3,"4.2'))
    assert "quote in line 300002 " in put("b.csv.gz", status=1)


def test_quotes_that_may_have_merged_rows_are_pointed_out(put):
    """Ditto marks make a valid file, in which the first pair quotes a line break."""
    columns, messages = put(b'n,c\n1,a\n2,"\n3,"\n', "--columns", "n")
    assert columns["n"].tolist() == [1, 2] and "lines 3 to 4 as one row" in messages
    contents = 'Title "one\nn;c\n1;"a ""b""\nc" \n2;"d" e\n3;5" disk\n'.encode("utf-16")
    options = "--columns", "n", "--separator", ";", "--skip-rows", "1", "--encoding", "utf-16"
    columns, messages = put(contents, *options)
    assert columns["n"].tolist() == [1, 2, 3] and not messages


@pytest.mark.parametrize(
    "rows",
    ["NA 3", "null 2.5", "-inf 2.5", "true false", "0x1F 0x20", "12:30:00 13:00:00", "NA,5 3,6"],
)
def test_a_first_row_of_values_is_no_header(put, rows):
    first, second = rows.split()
    assert "no header" in put(f"Oslo,{first}\nLima,{second}\n".encode(), status=1)


def test_a_doubtful_header_is_pointed_out(put):
    columns, messages = put(b"region,NA,EU\nwest,1,2\n")
    assert list(columns) == ["NA", "EU"] and "first row for the header" in messages
    columns, messages = put(b"Oslo,n.a.,5\nLima,3,6\n")
    assert list(columns) == ["n.a.", "5"] and "first row for the header" in messages
    assert not put(b"region,NA\nwest,1\n", "--columns", "NA")[1]
    assert "header" not in put(b"NA,sold\nwest,true\n")[1]


def test_integers_are_rounded_only_on_request(put):
    rows = ["1,1,1,1"] * 2000 + [f"{2**64 - 1},{2**64 + 1},{2**53 + 1},1e30", "2,2,0.5,2"]
    contents = "\n".join(["hash,huge,mixed,real", *rows]).encode()
    columns, messages = put(contents)
    last = {key: x[-2:].tolist() for key, x in columns.items()}
    assert last == {"hash": [2**64 - 1, 2], "real": [1e30, 2]}
    assert f"'huge': row 2002 has '{2**64 + 1}'" in messages and messages.count("--float") == 2
    assert put(contents, "--float", "mixed")[0]["mixed"][-2] == 2**53


def test_large_floats_in_a_compressed_file(put, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"x\n" + b"1e30\n" * 5000))
    assert put("a.csv.gz")[0]["x"].tolist() == [1e30] * 5000


def test_a_point_that_may_separate_thousands_is_not_guessed(put):
    contents = b"n;x\n987;0.125\n1.234;1.125\n"
    columns, messages = put(contents, "--separator", ";")
    assert list(columns) == ["x"] and "row 3 has '1.234'" in messages and "thousands" in messages
    assert list(put(contents, "--separator", ";", "--columns", "x")[0]) == ["x"]
    assert put(contents, "--separator", ";", "--decimal", ".")[0]["n"].tolist() == [987, 1.234]


@pytest.mark.parametrize(
    ("cells", "saying"),
    [
        (["1", '"1,234"'], "thousands"),
        (["2024-01-01", "soon"], "row 3 has 'soon'"),
        (["2024-01-01 10:00", "2024-01-01 10:00Z"], "no one type"),
        (["", '"1\n"'], "no one type"),
    ],
)
def test_why_a_column_is_text(put, cells, saying):
    assert saying in put("".join(f"1,{cell}\n" for cell in cells).join(["n,c\n", ""]).encode())[1]


@pytest.mark.parametrize("last", ["9999-12-31T00:00:00.000001", "2024-01-01T00:00:00.000000001"])
def test_timestamps_of_96_bits_do_not_wrap(put, last):
    table = pa.table({"at": np.array(["1970-01-01", last], "M8")})
    pq.write_table(table, "data", use_deprecated_int96_timestamps=True, store_schema=False)
    assert_columns(put("data")[0], table, ["at"])


def test_the_program_ends_before_python_shuts_down(cpu_daemon, tmp_path):
    """Otherwise one of pyarrow's threads sometimes aborts it, which this does every time."""
    source = "import atexit, os, runpy; atexit.register(os.abort)\n"
    source += "runpy.run_module('gpuoffload', run_name='__main__')"
    command = [sys.executable, "-c", source, "put", "absent", tmp_path / "absent.csv"]
    assert subprocess.run(command, env=cpu_daemon.client_env, check=False).returncode == 1


def test_as_a_program_it_shows_progress_on_a_terminal(cpu, cpu_daemon, tmp_path):
    pq.write_table(TABLE.select(["day"]), tmp_path / "a.parquet")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "gpuoffload", "put", "shown", tmp_path / "a.parquet"]
    output = subprocess.check_output(command, stderr=terminal, env=cpu_daemon.client_env)
    assert output == b"day  datetime64[D] (500,)\n"
    assert b"100%  500 rows" in os.read(screen, 4096)
    for descriptor in screen, terminal:
        os.close(descriptor)
    cpu.unpublish("shown")


def test_hexadecimal_integers_do_not_wrap(put):
    columns, _ = put(b"hash,n\n0x10,-1\n0xFFFFFFFFFFFFFFFF,2\n")
    assert (columns["hash"].tolist(), columns["n"].tolist()) == ([16, 2**64 - 1], [-1, 2])
    late = b"hash,n\n" + b"5,-1\n" * 3000 + b"0XFFFFFFFFFFFFFFFF,2\n"
    columns, _ = put(late)
    assert (columns["hash"][-2:].tolist(), columns["n"][-2:].tolist()) == ([5, 2**64 - 1], [-1, 2])
    assert "'hash': row 3003 has '-1'" in put(late + b"-1,2\n")[1]


def test_bools_with_nulls_load_as_their_message_advises(put):
    contents = b"n,sold\n1,true\n2,\n3,false\n"
    assert "give --float" in put(contents)[1]
    np.testing.assert_array_equal(put(contents, "--float", "sold")[0]["sold"], [1, np.nan, 0])


def test_a_closed_quote_can_end_a_file(put):
    assert put(b'a,b\n1,"x,"')[0]["a"].tolist() == [1]


@pytest.mark.parametrize("options", [[], ["--float", "n"]])
def test_a_late_point_may_separate_thousands_too(put, options):
    contents = b"n;x\n" + b"987;1\n" * 3000 + b"1.234;1\n"
    columns, messages = put(contents, "--separator", ";", *options)
    assert list(columns) == ["x"] and "row 3002 has '1.234'" in messages
    assert put(contents + b"0.5;1\n", "--separator", ";", *options)[0]["n"][-2] == 1.234


def test_each_column_of_96_bit_timestamps_gets_its_own_unit(put):
    far, fine = np.array(["9999-01-01"], "M8[us]"), np.array([1], "M8[ns]")
    table = pa.table({"far": pa.ListArray.from_arrays([0, 1], far), "fine": fine})
    pq.write_table(table, "data", use_deprecated_int96_timestamps=True, store_schema=False)
    columns = put("data")[0]
    np.testing.assert_array_equal(columns["far"], far[None], strict=True)
    np.testing.assert_array_equal(columns["fine"], fine, strict=True)


@pytest.mark.parametrize("present", [range(200), range(400, 500), range(200, 400)])
def test_whole_batches_of_null_lists_are_rows_of_nan(put, present):
    lists = [[1, row] if row in present else None for row in range(ROWS)]
    kinds = {"floats": pa.float32(), "integers": pa.int32()}
    pq.write_table(pa.table({k: pa.array(lists, pa.list_(v)) for k, v in kinds.items()}), "data")
    columns, messages = put("data")
    np.testing.assert_array_equal(columns["floats"], [each or [np.nan] * 2 for each in lists])
    assert list(columns) == ["floats"] and f"row {lists.index(None) + 1} has no value" in messages


def test_a_second_arrow_stream_is_not_dropped(put, tmp_path):
    WRITERS["stream"]("data")
    assert "more data after" in put((tmp_path / "data").read_bytes() * 2, status=1)


def test_a_table_is_not_named_so_as_to_hide_a_key(put, monkeypatch, capsys):
    put(b"a\n2\n")
    for name, status in ("table:a", 1), ("table:b", 0):
        monkeypatch.setattr(sys, "argv", ["", "put", name, "data.csv"])
        assert main() == status
    assert "hides the key 'a'" in capsys.readouterr().err
