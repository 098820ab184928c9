"""Arrow's, pandas' and DLPack's arrays come in with their values; xarray and Dask wrap ours."""

import ctypes
import datetime as dt
import os
import re
import subprocess
import sys
from decimal import Decimal

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from harness import ROOT
from package import DTYPES, as_bfloat16, gpuoffload

NAN = np.nan
NUMPYS = [dtype for dtype in DTYPES if dtype != "bfloat16"]
MATRIX = np.arange(24, dtype="float32").reshape(8, 3)
ROWS = pa.FixedSizeListArray.from_arrays(MATRIX.ravel(), 3)
DAYS = np.array(["1969-12-31", "2024-02-29"], "M8[D]")


def assert_same(ours, expected):
    np.testing.assert_array_equal(ours.to_numpy(), expected, strict=True)


class Exported:
    """Another library's object, which offers only Arrow's stream interface."""

    def __init__(self, inner):
        self.inner = inner

    def __arrow_c_stream__(self, requested_schema=None):
        return self.inner.__arrow_c_stream__(requested_schema)


@pytest.mark.parametrize("dtype", NUMPYS)
def test_each_type_chunked_and_sliced(cpu, dtype):
    host = (np.arange(50) % 3).astype(dtype)
    whole = pa.array(host)
    chunked = pa.chunked_array([whole[:11], whole[11:11], whole[11:]])
    for column in whole[3:45], chunked[3:45], Exported(chunked[3:45]), pd.Series(host)[3:45]:
        assert_same(cpu.to_device(column), host[3:45])
    assert_same(cpu.to_device(pa.chunked_array([], whole.type)), host[:0])


@pytest.mark.parametrize("dtype", ["int64", "M8[us]"])
def test_long_chunks_go_one_by_one(gpu, dtype):
    host = np.arange(150_000).astype(dtype)
    assert_same(gpu.to_device(pa.chunked_array([host[:70_001], host[70_001:]])), host)


CUBE = np.arange(24).reshape(2, 3, 4)
TAKEN = {
    "fixed lists": (pa.chunked_array([ROWS[1:3], ROWS[3:]]), MATRIX[1:]),
    "no lists": (ROWS[:0], MATRIX[:0]),
    "equal lists": (pa.array([[0], [1, 2], [3, 4]])[1:], np.array([[1, 2], [3, 4]])),
    "nested lists": (pa.array(CUBE.tolist(), pa.list_(pa.list_(pa.int64(), 4), 3))[1:], CUBE[1:]),
    "tensors": (pa.FixedShapeTensorArray.from_numpy_ndarray(CUBE), CUBE),
    "permuted tensors": (
        pa.FixedShapeTensorArray.from_numpy_ndarray(CUBE.transpose(0, 2, 1)),
        CUBE.transpose(0, 2, 1),
    ),
    "dictionary": (pa.array([7, 9, 7]).dictionary_encode(), np.array([7, 9, 7])),
    "null floats": (pa.array([0, 1, None], "float32")[1:], np.array([1, NAN], "f4")),
    "null sliced away": (pa.array([None, 2**60 + 1])[1:], np.array([2**60 + 1])),
    "null rows": (
        pa.array([None, [1, None], None, [3, 4]], pa.list_(pa.float64(), 2)),
        np.array([[NAN, NAN], [1, NAN], [NAN, NAN], [3, 4]]),
    ),
    "date32": (pa.array(DAYS), DAYS),
    "date64": (pa.array(DAYS).cast(pa.date64()), DAYS.astype("M8[ms]")),
    "zoned": (pa.array([0, 1], pa.timestamp("us", "+09:00")), np.array([0, 1], "M8[us]")),
    "duration": (pa.array([5], pa.duration("s")), np.array([5], "m8[s]")),
    "time of day": (pa.array([dt.time(1)], pa.time32("s")), np.array([3600], "m8[s]")),
    "nullable": (pd.Series([2**60 + 1], dtype="Int64"), np.array([2**60 + 1])),
    "nullable bools": (pd.array([True, False]), np.array([True, False])),
    "nullable floats": (pd.Series([1, None], dtype="Float32"), np.array([1, NAN], "f4")),
    "backed by arrow": (pd.Series([1, None], dtype="double[pyarrow]"), np.array([1, NAN])),
    "categories": (pd.Series([7, 9, 7], dtype="category"), np.array([7, 9, 7])),
    "index": (pd.RangeIndex(3), np.arange(3)),
    "object integers": (pd.Series([1, 2], dtype=object), np.array([1, 2])),
    "object dates": (pd.Series(DAYS.tolist()), DAYS),
    "object dates and times": (
        pd.Series([dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 12)]),
        np.array(["2024-01-01", "2024-01-01T12"], "M8[us]"),
    ),
    "xarray": (xr.DataArray(MATRIX, {"t": np.arange(8)}, ("t", "y")), MATRIX),
    "object rows": (ROWS.to_pandas(), MATRIX),
    "zoned series": (
        pd.Series(DAYS.astype("M8[s]")).dt.tz_localize("UTC").dt.tz_convert("+09:00"),
        DAYS.astype("M8[s]"),
    ),
}


@pytest.mark.parametrize("case", TAKEN)
def test_columns(cpu, case):
    column, expected = TAKEN[case]
    assert_same(cpu.to_device(column), expected)


REFUSED = {
    "integers": (pa.array([1, None]), r"1 of the values is null.*int64.*fill_null"),
    "bools": (pa.chunked_array([[True], [None, None]], "bool"), "2 of the values are null"),
    "in a list": (pa.array([[1, None]]), "null"),
    "a null list": (pa.array([[1], None], pa.list_(pa.int8(), 1)), "null"),
    "in a dictionary": (pa.DictionaryArray.from_arrays([0, 1], pa.array([5, None])), "null"),
    "nullable": (pd.Series([1, None], dtype="UInt8"), "null.*uint8.*fillna"),
    "objects": (pd.Series([True, None]), "null.*fillna"),
    "categories": (pd.Series([1, None], dtype="category"), "null"),
    "dates": (pa.array([None], pa.date32()), "NaT.*fill_null"),
    "NaT": (pd.Series([pd.Timestamp(0), pd.NaT]), "NaT.*fillna"),
    "decimals": (pa.array([Decimal("0.1")]), "decimals.*float64"),
    "object decimals": (pd.Series([Decimal("0.1")]), "decimals.*float64"),
    "strings": (pa.array(["1"]), "strings.*dictionary_encode"),
    "encoded strings": (pa.array(["a"]).dictionary_encode(), "strings.*indices"),
    "series of strings": (pd.Series(["1"]), "strings.*factorize"),
    "named categories": (pd.Series(["a"], dtype="category"), "strings"),
    "ragged": (pa.chunked_array([[[1]], [[2, 3]]]), "from 1 to 2 values"),
    "ragged series": (pd.Series([[1], [2, 3]]), "pad"),
    "periods": (pd.period_range("2024", periods=2, freq="M"), "period"),
    "maps": (pa.array([[(1, 2)]], pa.map_(pa.int8(), pa.int8())), "map"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals_give_the_remedy(cpu, case):
    column, saying = REFUSED[case]
    with pytest.raises((TypeError, gpuoffload.ArgumentError), match=saying):
        cpu.to_device(column)
    with pytest.raises((TypeError, gpuoffload.ArgumentError), match=f"column 'bad': .*{saying}"):
        cpu.to_device({"good": [1], "bad": column})


def test_a_float_dtype_takes_nulls_and_decimals_and_no_other_does(cpu):
    for column in pa.array([1, None]), pd.Series([1, None], dtype="Int8"), pd.Series([True, None]):
        assert_same(cpu.to_device(column, "float32"), np.array([1, NAN], "f4"))
    cents = [Decimal(n) / 100 for n in range(1000)]
    for column in pa.array(cents), pd.Series(cents):
        assert_same(cpu.to_device(column, "float64"), np.arange(1000) / 100)
    x = cpu.to_device([1, 2])
    for step in [
        lambda: cpu.to_device(pa.array([1.0, None]), "int32"),
        lambda: cpu.to_device(pd.Series([1.0, None]), "bool"),
        lambda: x.sum(where=pa.array([True, None])),
        lambda: x.sum(where=pd.array([True, None])),
        lambda: x.__setitem__(..., pa.array([1, None])),
    ]:
        with pytest.raises(gpuoffload.ArgumentError, match="null"):
            step()


@pytest.mark.parametrize("null", [None, pd.NA, pd.NaT, pa.scalar(None, "bool")])
def test_nulls_in_a_list(cpu, null):
    flags = cpu.to_device([True, True])
    cpu.publish("flags", [True])
    for step in [
        lambda: cpu.to_device([True, null], "bool"),
        lambda: cpu.to_device({"sold": [(True, null)]}, {"sold": "bool"}),
        lambda: cpu.to_device(xr.DataArray(np.array([True, None])), "bool"),
        lambda: cpu.to_device([1.5, null], "int32"),
        lambda: cpu.to_device([1, null]),
        lambda: cpu.publish("flags", [True, null]),
        lambda: cpu.append("flags", [True, null]),
        lambda: flags.__setitem__(..., [True, null]),
        lambda: flags.__setitem__(0, None),
        lambda: flags.sum(where=[True, null]),
    ]:
        with pytest.raises(gpuoffload.ArgumentError, match=r"1 of the values is null.*replace"):
            step()
    assert flags.all()
    cpu.unpublish("flags")
    assert_same(cpu.to_device([[1.5, null]]), np.array([[1.5, NAN]]))
    assert_same(cpu.to_device([True, null], "float32"), np.array([1, NAN], "f4"))


def test_a_dtype_makes_no_numbers_of_listed_strings_or_nat(cpu):
    for strings, dtype in (["false"], "bool"), (["1.5", None], "float64"):
        with pytest.raises(TypeError, match="strings"):
            cpu.to_device(strings, dtype)
    with pytest.raises(TypeError, match="decimals"):
        cpu.to_device([Decimal("1.5")], "int64")
    for nat in [np.timedelta64("NaT", "s")], xr.DataArray(np.array(["NaT"], "M8[s]")):
        with pytest.raises(gpuoffload.ArgumentError, match="NaT"):
            cpu.to_device(nat, "int64")


def test_listed_nulls_are_appended_to_floats_as_nan(cpu):
    cpu.publish("prices", np.array([1.5], "f4"))
    cpu.append("prices", [None])
    cpu.append("prices", [2, None])
    with pytest.raises(TypeError):
        cpu.append("prices", [Decimal("0.1"), None])
    assert_same(cpu.open("prices"), np.array([1.5, NAN, 2, NAN], "f4"))
    cpu.unpublish("prices")


def test_tables_give_their_columns(cpu):
    table = pa.table({"n": np.arange(8), "v": ROWS, "day": DAYS.repeat(4)})
    table = pa.concat_tables([table[:3], table[3:]])[1:]
    batch = table.combine_chunks().to_batches()[0]
    for given in table, batch, table.to_reader(), Exported(table), table.to_pandas():
        columns = cpu.to_device(given)
        assert list(columns) == ["n", "v", "day"]
        assert_same(columns["v"], MATRIX[1:])
        assert columns["n"].sum(where=columns["day"] > "2000") == 22
    assert cpu.asarray(pd.DataFrame(MATRIX)).tolist() == MATRIX.tolist()
    with pytest.raises(gpuoffload.ArgumentError, match="two columns are called 'a'"):
        cpu.to_device(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def test_a_dtype_for_some_columns(cpu):
    table = pa.table({"n": [1, None], "id": [2**60 + 1, 0], "day": DAYS})
    columns = cpu.to_device(table, {"n": "float32"})
    assert [x.dtype for x in columns.values()] == ["float32", "int64", DAYS.dtype]
    with pytest.raises(TypeError, match=r"column 'day'.*dict"):
        cpu.to_device(table, "float64")
    with pytest.raises(gpuoffload.ArgumentError, match="no column 'm'"):
        cpu.to_device(table, {"m": "float32"})


def test_xarrays_own_arrays_are_arrays_and_its_datasets_tables(cpu):
    field = xr.DataArray(MATRIX, {"t": np.arange(8)}, ("t", "y"))
    assert_same(cpu.to_device(xr.Dataset({"field": field}))["field"], MATRIX)
    assert cpu.to_device(np.ones(8)).dot(field[:, 0]) == MATRIX[:, 0].sum()


def test_publish_and_append_take_them(cpu):
    table = pa.table({"n": np.arange(8), "v": ROWS, "day": DAYS.repeat(4)})
    cpu.publish("table", pa.concat_tables([table[:1], table[1:3]]))
    cpu.append("table", table[3:5].to_pandas(date_as_object=False))
    cpu.append("table", {"n": Tensor(np.arange(5, 8)), "v": ROWS[5:], "day": table["day"][5:]})
    with pytest.raises(gpuoffload.ArgumentError, match=r"column 'n'.*null"):
        cpu.append("table", table[:1].set_column(0, "n", pa.array([None], pa.int64())))
    with pytest.raises(TypeError, match=r"column 'city'.*strings"):
        cpu.publish("table", pd.DataFrame({"n": [1], "city": ["Oslo"]}))
    for key, expected in {"n": np.arange(8), "v": MATRIX, "day": DAYS.repeat(4)}.items():
        assert_same(cpu.open("table")[key], expected)
    cpu.publish("table", pd.Series([1.5]))
    cpu.append("table", pa.array([None, 2.5]))
    assert_same(cpu.open("table"), np.array([1.5, NAN, 2.5]))
    cpu.unpublish("table")


class Tensor:
    """Offers only DLPack. With `code`, it relabels NumPy's export, as bfloat16 needs."""

    def __init__(self, array, code=None, device=1):
        self.array, self.code, self.device = array, code, device

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__(**options)
        if self.code is not None:
            signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            name, offset = (b"dltensor_versioned", 52) if options else (b"dltensor", 20)
            address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
            ctypes.c_uint8.from_address(address + offset).value = self.code
        return capsule


class OlderTensor(Tensor):
    def __dlpack__(self, stream=None):
        return super().__dlpack__()


@pytest.mark.parametrize("producer", [Tensor, OlderTensor])
def test_dlpack(cpu, producer):
    for dtype in NUMPYS:
        host = MATRIX.astype(dtype).T[::-1, 1::2]
        assert_same(cpu.to_device(producer(host)), host)
    host = as_bfloat16(MATRIX / 7)[::2]
    x = cpu.to_device(producer(host.view("uint16"), code=4))
    assert x.dtype == gpuoffload.bfloat16 and x.tolist() == host.tolist()
    with pytest.raises(TypeError, match="not in host memory"):
        cpu.to_device(producer(MATRIX, device=2))


@pytest.fixture
def field(cpu, monkeypatch):
    """A matrix with a NaN, on the host and on the device. Downloading much of it fails."""
    host = np.random.default_rng(0).normal(size=(60, 50))
    host[3, 4] = NAN
    download = gpuoffload.Array.to_numpy

    def download_little(array, out=None):
        assert array.size <= 60
        return download(array, out)

    monkeypatch.setattr(gpuoffload.Array, "to_numpy", download_little)
    return host, cpu.to_device(host)


def test_xarray_keeps_and_reduces_its_data_on_the_device(field):
    theirs, ours = (xr.DataArray(each, {"t": np.arange(60) * 2}, ("t", "y")) for each in field)
    weights = xr.DataArray(np.arange(60.0), dims="t")
    assert ours.data is field[1] and "Array" in repr(ours)
    assert isinstance((ours - ours.mean("t")).sel(t=slice(4, 20)).T.data, gpuoffload.Array)
    for step in [
        lambda a: a.sum(),
        lambda a: a.sum("t", skipna=False),
        lambda a: a.mean("y"),
        lambda a: a.std("t", ddof=1),
        lambda a: a.max("t"),
        lambda a: a.idxmin("t"),
        lambda a: a.count("y"),
        lambda a: np.sqrt(a.where(a > 0)).isel(t=[1, 5, 7]).sum("y"),
        lambda a: a.weighted(weights).mean("t"),
        lambda a: a.groupby(a.t % 3).mean(...),
    ]:
        xr.testing.assert_allclose(step(ours), step(theirs), rtol=1e-12)


def test_dask_reduces_the_chunks_on_the_device(field):
    theirs, ours = (da.from_array(each, chunks=25) for each in field)
    for step in [
        lambda a: a.sum(axis=0),
        lambda a: da.nanmean(a * 2 + 1),
        lambda a: da.nanstd(a, axis=1),
        lambda a: a[a < 1].sum(),
        lambda a: a[10:].argmin(),
        lambda a: a @ np.arange(50.0),
        lambda a: da.histogram(a[10:], 5, (-1, 1))[0],
    ]:
        np.testing.assert_allclose(step(ours).compute(), step(theirs).compute(), rtol=1e-12)


def test_the_manuals_snippets_run(cpu_daemon, monkeypatch):
    page = (ROOT / "docs" / "other-libraries.md").read_text()
    monkeypatch.setenv("GPUOFFLOAD_SOCKET", str(cpu_daemon.socket))
    names = {}
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, flags=re.M | re.S)), names)
    assert names["gpu"].closed


def test_the_status_names_a_script_or_a_module(cpu_daemon, tmp_path):
    (tmp_path / "jobs").mkdir()
    source = "import gpuoffload, os, sys; clients = gpuoffload.connect().status()['clients']\n"
    source += "print(*[c['command'] for c in clients if c['pid'] == os.getpid()])\n"
    source += "assert not {'pandas', 'pyarrow'} & set(sys.modules)"
    for name in "__main__", "nightly":
        (tmp_path / "jobs" / f"{name}.py").write_text(source)
    for arguments, shown in [
        (["jobs/nightly.py"], "nightly.py"),
        (["-m", "jobs.nightly"], "jobs.nightly"),
        (["-m", "jobs"], "jobs"),
    ]:
        command = [sys.executable, *arguments]
        output = subprocess.check_output(command, cwd=tmp_path, env=cpu_daemon.client_env)
        assert output.decode().strip() == shown


def test_the_header_is_where_the_package_says():
    assert "gpuoffload.h" in os.listdir(gpuoffload.get_include())


def test_xarray_and_dask_multiply_arrays(cpu):
    import dask.array
    import xarray

    host = np.arange(9.0).reshape(3, 3) ** 2
    x = cpu.to_device(host)
    field, chunked = xarray.DataArray(x), dask.array.from_array(x, chunks=2)
    assert float(xarray.cov(field, field)) == pytest.approx(host.var(ddof=1))
    assert np.asarray(dask.array.dot(chunked, chunked).compute()).tolist() == (host @ host).tolist()
