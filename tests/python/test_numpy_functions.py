"""NumPy's functions give NumPy's answers on Arrays, and stay on the device where they can."""

import warnings

import numpy as np
import pytest
from package import gpuoffload

# Each is run with `m` a matrix, `v` one of its rows and `w` a column.
ON_DEVICE = """
np.sum(m); np.sum(m, 0); np.sum(m, (0, 1), keepdims=True); np.sum(m, dtype="i2")
np.sum(m, where=m > 1)
np.sum(m, 1, initial=3); np.sum(m, dtype=bool); np.nansum(m, 1); np.add.reduce(m); np.trace(m)
np.mean(m); np.mean(m, 1, "f8"); np.nanmean(m, axis=0); np.average(m)
np.average(m, 1, v + 1.0, True)
np.var(m, ddof=1); np.std(m, 0); np.nanvar(m); np.nanstd(m, 1, keepdims=True)
np.average(m, weights=m > 0)
np.min(m); np.amax(m, 1); np.nanmin(m, 0); np.nanmax(m); np.max(m, 0, initial=2, where=m < 4)
np.maximum.reduce(m, 1); np.fmin.reduce(m, None); np.logical_or.reduce(m); np.ptp(m + 0, 1)
np.argmin(m); np.argmax(m, 1, keepdims=True); np.nanargmax(m); np.nanargmin(m, axis=0)
np.any(m); np.all(m, 0); np.count_nonzero(m); np.count_nonzero(m, axis=1, keepdims=True)
m @ v; w @ m; v @ v; m @ HOST_V; HOST_V @ v; np.dot(m, v); np.dot(w, m); np.inner(v, m)
np.vdot(m, m)
np.vecdot(m, v); np.vecdot(m, m, axis=0); np.matvec(m, v); np.vecmat(w, m)
np.linalg.norm(m); np.linalg.norm(v, 1); np.linalg.norm(m, axis=1); np.linalg.norm(m, np.inf, 0)
np.linalg.norm(m, 1); np.linalg.norm(m, -np.inf); np.linalg.norm(v, 0); np.linalg.norm(v, 3)
np.linalg.norm(m, "fro", keepdims=True); np.linalg.vector_norm(m, ord=-np.inf)
np.histogram(m + 0, 4, (0, 8)); np.histogram(m + 0, [0, 1, 5], density=True)
np.histogram(v + 0, 3, (0, 9), weights=v + 1)
np.where(m > 2, m, -1.5); np.where(v, 1, m); np.clip(m, 1, 3); np.clip(m, None, 2); m.clip(max=1.5)
np.round(m * 1.26, 1); np.nan_to_num(m, nan=7); np.isclose(m, 2); np.allclose(m, m); np.isposinf(m)
np.array_equal(m, m, equal_nan=True); np.array_equal(m, v); np.diff(m, 2, 0); np.astype(m, "f4")
np.reshape(m, -1); np.reshape(m, (4, -1), order="F"); np.ravel(m.T); m.T.ravel("K"); m.flatten()
np.copy(m)
np.transpose(m); np.swapaxes(m, 0, 1); np.moveaxis(m[None], 0, -1); np.squeeze(m[:1])
np.flip(m + 0, 1)
np.expand_dims(v, 1); np.broadcast_to(v, (2, 4)); np.atleast_2d(v); np.rot90(m)
np.diagonal(m * 2, 1)
np.concatenate([m, HOST_V[None]]); np.concatenate((m, w), None); np.stack([v, v * 2], axis=1)
np.hstack([v, w, 3]); np.hstack((m, m)); np.vstack([m, HOST_V]); np.dstack([m, m * 2])
np.column_stack([w, m]); np.append(m, 1); np.append(m, [HOST_V], 0); np.roll(m, 5); np.roll(m, 0, 1)
np.roll(m * 2, -1, 0); np.split(m * 2, [1, 9], 1); np.array_split(v, 3); np.hsplit(m, 2)
np.unstack(m, axis=1); np.matrix_transpose(m); np.diag(m, 1); np.linalg.diagonal(m, offset=1)
np.linalg.trace(m); np.linalg.matmul(m, v); np.linalg.matrix_norm(m, ord=1)
np.shares_memory(v, w); np.shares_memory(v, m[1]); np.shares_memory(m, m + 0)
np.shares_memory(w, m[:, 1]); np.may_share_memory(w, m[:, 1]); np.may_share_memory(HOST_V, m)
np.tile(m, (2, 1, 3)); np.repeat(m, 2, 0); np.roll(m, (1, 2), (0, 1)); np.concatenate(m)
np.broadcast_arrays(w[:, None], v); np.lib.stride_tricks.sliding_window_view(m + 0, (2, 2))
np.reshape(m.T, -1, order="A"); np.reshape(m, 12, copy=True); np.tril(m, 1); np.triu(m)
np.outer(m, v); np.less.outer(HOST_V, m); np.dot(m, 2); np.less(m, 300, dtype=bool)
np.sum(m, where=False); np.any(m, where=False); np.max(m, initial=1, where=False)
np.einsum("ij,j", m, v); np.einsum("ij,ij->i", m, m); np.einsum("ij->j", m); np.einsum("ba", m)
np.einsum("i, ij, j ->", w, m, HOST_V); np.einsum("j,ij->ji", v, m); np.einsum("i,i", HOST_V, v)
np.tensordot(m, m); np.tensordot(w, m, 1); np.tensordot(m, v, (1, 0)); np.tensordot(v, w, 0)
np.tensordot(m[None], m.T, ([2, -2], [0, 1])); np.trapezoid(m); np.trapezoid(m, [1, 2, 5], axis=0)
np.select([m > 4, m > 1], [m, m * 3], 1); np.select([v > 1], [m], 0.5); np.polyval([2, 0, 1], m)
np.var(m, 1, mean=w[:, None] + 0.5, ddof=1); np.std(m[::2], mean=2.5, keepdims=True)
np.var(m, 0, mean=HOST_V.astype("f4"))
np.ediff1d(m + 0); np.ediff1d(v + 0, 1.0 > 0, v); np.concatenate([v, w], dtype="f4")
np.stack([v, v], dtype="u1", casting="unsafe"); np.array_equiv(v, m[:1]); np.array_equiv(v, w)
np.array_equiv(m, 1); np.deg2rad(m); np.degrees(m); np.heaviside(m - 2.0, 0.5)
np.median(m); np.nanmedian(m, 1); np.percentile(m + 0, [10, 50], 0); np.nanquantile(m + 0, 0.3)
np.shape(m); np.ndim(m); np.size(m, 1); np.result_type(m, 1.0); np.zeros_like(m); np.full_like(m, 3)
"""

BY_NUMPY = """
np.sort(m); np.cumsum(m, 1); m @ m.T; np.tan(m); np.add.accumulate(v)
np.arctan2.outer(v, w); np.astype(v, complex); np.sum(v / 4, out=np.zeros((), "i8"))
np.linalg.norm(m > 1, 2); np.sum(m[:0], 0); np.mean(m, dtype=complex); m * 1j; m == None
np.unique(v); np.quantile(m + 0, np.float32(0.3)); np.var(v, 0, mean=m + 0.5)
np.inner(m[:1, :1], m[:, :1]); np.inner(m[:, :1], m[:, :1])
np.diag(v); np.full_like(m, v); np.histogram(w + 0, "sqrt"); np.prod(v)
m + np.ma.array(HOST_V); np.einsum("ij,kj", m, m); np.einsum("...j", m); np.tensordot(m, m.T, 1)
"""

HOST_V = np.array([1, 0, 2, 1], "int8")


def calls(text):
    return [call.strip() for line in text.strip().splitlines() for call in line.split(";")]


def matrix(dtype):
    host = np.array([[1, 2, 0, 5], [7, 100, 3, 0], [2, 2, 6, 90]]).astype(dtype)
    if host.dtype.kind == "f":
        host[1, 2] = np.nan
    return host


def run(call, m):
    return eval(call, {"np": np, "m": m, "v": m[0], "w": m[:, 0], "HOST_V": HOST_V})


def assert_agree(ours, theirs, call):
    if isinstance(theirs, (tuple, list)):
        assert len(ours) == len(theirs), call
        for pair in zip(ours, theirs):
            assert_agree(*pair, call)
    elif isinstance(theirs, np.dtype):
        assert ours == theirs, call
    else:
        assert np.isscalar(ours) == np.isscalar(theirs), call
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), call
        tolerance = 8 * np.finfo(theirs.dtype).eps if theirs.dtype.kind == "f" else 0
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, err_msg=call)


@pytest.fixture
def every_download_warns(monkeypatch):
    monkeypatch.setattr("gpuoffload._numpy.fallback._SILENT_BYTES", -1)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float32", "float64"])
@pytest.mark.parametrize(
    ("text", "downloads"), [(ON_DEVICE, False), (BY_NUMPY, True)], ids=["", ""]
)
def test_answers_are_numpys(cpu, every_download_warns, dtype, text, downloads):
    host = matrix(dtype)
    x = cpu.to_device(host)
    for call in calls(text):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            if "i2" in call and host.dtype.kind == "f":
                continue  # NumPy's cast of a NaN is arbitrary.
            assert_agree(run(call, x), run(call, host), call)
        assert any(each.category is gpuoffload.DownloadWarning for each in caught) == downloads, (
            call
        )


@pytest.mark.parametrize(
    "call",
    [
        "np.deg2rad(m, casting='no')",
        "np.divmod(m, 0.5, casting='no')",
        "np.tensordot(m, v, [1, 0, 0])",
        "np.add(m.astype('f4'), 1, casting='equiv')",
        "np.inner(v[:3, None], m[:2, :3])",
        "v.__imatmul__(v)",
        "np.max(m[:1], 1, initial=0, where=m > 1)",
        "np.clip(m, 1, 2, min=0, max=9)",
    ],
)
def test_what_numpy_refuses_is_refused(cpu, call):
    for m in matrix("int8"), cpu.to_device(matrix("int8")):
        with pytest.raises((TypeError, ValueError)):
            run(call, m)


def test_only_large_downloads_warn_and_name_the_function(cpu):
    x = cpu.device_zeros(2**17 + 1)
    with pytest.warns(gpuoffload.DownloadWarning, match="numpy.sort downloads 1.0 MiB") as caught:
        np.sort(x)
    assert caught[0].filename == __file__
    with pytest.warns(gpuoffload.DownloadWarning, match="numpy.add.accumulate"):
        np.add.accumulate(x)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        np.sort(x[1:]), np.asarray(x), np.array(x), x.to_numpy()


def test_integers_are_exact_and_wrap_as_numpys(cpu):
    host = np.array([2**62 + 1, 2**62 + 3, 2**62 + 5])
    x = cpu.to_device(host)
    assert x @ [1, -1, 0] == -2
    assert np.sum(x) == np.sum(host) and x @ x == host @ host
    assert np.histogram(x[:1], [0, 1e19], weights=x[:1])[0] == host[0]


def test_what_numpy_writes_reaches_the_array(cpu):
    x, out = cpu.to_device([1.0, 2.0, 3.0]), cpu.device_zeros(3)
    assert np.cumsum(x, out=out) is out and out.tolist() == [1, 3, 6]
    assert np.sum(x.broadcast_to((2, 3)), 0, out=out) is out and out.tolist() == [2, 4, 6]
    np.add.at(x, [0, 0], 1)
    np.cumsum(x, 0, None, out)
    np.putmask(x, x > 2, [-1])
    assert x.tolist() == [-1, 2, -1] and out.tolist() == [3, 5, 8]
    np.flip(x)[0] = 4
    assert x[2] == 4
    np.split(x, 3)[1][:] = 6
    assert x[1] == 6
    np.copyto(x, x[None, None] + 1)
    with pytest.raises(ValueError, match="read-only"):
        np.trim_zeros(x)[0] = 0


def test_pinned_arrays_share_memory_with_their_hosts(cpu):
    host = cpu.zeros(6)
    x = cpu.asarray(host)
    assert np.shares_memory(x, host) and np.shares_memory(x[::2], cpu.asarray(host[2:]))
    assert not np.shares_memory(host[1::2], x[::2]) and not np.shares_memory(x, x.copy())


def test_bfloat16_is_widened_where_numpy_widens_it(cpu):
    host = matrix("int8").astype(gpuoffload.bfloat16)
    for call in calls("m @ v; np.vecdot(m, v); np.dot(w, m); np.linalg.norm(v, 1)"):
        ours, theirs = run(call, cpu.to_device(host)), run(call, host)
        assert ours.dtype == theirs.dtype and np.array_equal(ours, theirs), call


@pytest.mark.filterwarnings("error")
def test_a_diagonal_is_filled_on_the_device(cpu, every_download_warns):
    host = matrix("int16")
    x = cpu.to_device(host)
    doubled = x * 2
    for ours, theirs in (doubled, host * 2), (x.T[::-1], host.T[::-1]):
        np.fill_diagonal(ours, -1)
        np.fill_diagonal(theirs, -1)
        assert ours.tolist() == theirs.tolist()
    assert x.tolist() == host.tolist()


def test_other_libraries_get_their_turn(cpu):
    class Foreign:
        def __array_ufunc__(self, *arguments, **keywords):
            return "ufunc"

        def __array_function__(self, *arguments):
            return "function"

    class Aloof:
        __array_ufunc__ = None

        def __radd__(self, other):
            return "reflected"

    x = cpu.to_device([1])
    assert (x + Foreign(), np.dot(x, Foreign()), x + Aloof()) == ("ufunc", "function", "reflected")


def test_corners_of_float16(cpu):
    assert np.sum(cpu.to_device(np.float16([6e4, 6e4])), initial=-6e4) == np.float16(6e4)
    roots = (cpu.to_device(np.float16([-np.inf, -0.0])) ** 0.5).to_numpy()
    assert np.isnan(roots[0]) and np.signbit(roots[1])


def test_a_positional_out_is_returned_even_if_it_held_the_answer(cpu):
    x, out = cpu.to_device([1, 2]), cpu.to_device([1, 3])
    assert np.cumsum(x, 0, None, out) is out
