"""Expressions in `reduce`, and the `store` command."""

import io

import numpy as np
import pytest
from program import sample


def variables(ctl, **arrays):
    return [f"{name}={ctl.file(array)}" for name, array in arrays.items()]


def test_files_and_names_are_filtered_and_multiplied(ctl):
    price, discount, quantity = (sample("int64", 5000, seed) for seed in range(3))
    ctl.output("put", "p", price)
    arguments = ["price=@p", *variables(ctl, discount=discount, quantity=quantity), "unused=absent"]
    options = ["--expression", "price * discount", "--where", "quantity < 24"]
    product = (price * discount)[quantity < 24]
    assert ctl.reduce("sum,max", *options, *arguments) == {
        "sum": product.sum(),
        "max": product.max(),
    }
    counted = ctl.reduce("sum", "--expression", "1", *options[2:], *arguments)
    assert counted == {"sum": product.size}


def test_files_stream_through_a_small_quota_with_the_bits_of_the_stored_values(start_ctl):
    ctl = start_ctl(config="[quota]\npinned_bytes = 1M\ndevice_bytes = 1M")
    a, b = sample("float32", 400_000), sample("float64", 400_000, 1)
    ops, text = "sum,std,argmin,histogram", "a * a - b / 3"
    expected = ctl.reduce(ops, a * a - b / 3, "--mask", b > 0)
    arguments = ["--expression", text, "--where", "b > 0", *variables(ctl, a=a, b=b)]
    assert ctl.reduce(ops, *arguments) == expected
    piped = ["-", "--dtype", "float32", "--expression", text.replace("a", "x"), *arguments[2:]]
    assert ctl.reduce("sum", *piped, input=a.tobytes()) == {"sum": expected["sum"]}
    ctl.refuses("reduce", "sum", *piped, input=a[:-1].tobytes(), saying="400000 elements, but")
    ctl.refuses("reduce", "sum", *arguments, "--axis", 0, saying="cannot be streamed")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(40, 30), (2, 3, 2, 3, 4, 5)])
def test_every_operand_is_computed_whatever_the_layout(cpu_ctl, shape, order):
    ctl = cpu_ctl
    x = np.asarray(sample("float32", shape), order=order)
    w = sample("int8", [n if i % 2 else 1 for i, n in enumerate(shape)], 1)
    source, wide = np.ascontiguousarray(x * w), np.broadcast_to(w, shape)
    for place in ([], ["--axis", 1, "--allow-empty"]):
        ops = "sum,argmax,dot,histogram"
        options = [*place, "--range", "-50:50"]
        plain = [*options, "--mask", x > w, "--with", wide / 2, "--weights", wide / 4]
        options += ["--where", "x > w", "--with-expression", "w / 2"]
        options += ["--weights-expression", "w / 4", *variables(ctl, w=w)]
        assert ctl.reduce(ops, x, *options) == ctl.reduce(ops, x, *plain)
        assert ctl.reduce(ops, x, "--expression", "x * w", *options) == ctl.reduce(
            ops, source, *plain
        )


def test_segments_of_an_expression(cpu_ctl):
    x, offsets = np.arange(10), np.array([0, 4, 10])
    got = cpu_ctl.reduce("sum", x, "--expression", "x ** 2", "--segments", offsets)
    assert got == {"sum": [14, 271]}


def test_store_saves_or_publishes(ctl, tmp_path):
    a, b = sample("int16", (3, 1)), np.asfortranarray(sample("float32", (2, 3, 5)))
    arguments = ["--expression", "where(a > 0, b, a)", *variables(ctl, a=a, b=b)]
    expected = np.where(a > 0, b, a)
    ctl.output("store", "out.npy", *arguments)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected, strict=True)
    ctl.output("store", "@stored", *arguments)
    ctl.output("store", "@stored", "--expression", "-s", "s=@stored")
    saved = np.load(io.BytesIO(ctl.output("get", "stored", "-")))
    np.testing.assert_array_equal(saved, -expected, strict=True)
    assert ctl.output("store", "-", "--raw", "--expression", "int8(6 * 7)") == b"*"
    empty = ctl.output("store", "-", "--expression", "x + 1", np.zeros((0, 3)))
    assert np.load(io.BytesIO(empty)).shape == (0, 3)


def test_warnings_are_reported_beside_the_result(cpu_ctl):
    out, err = cpu_ctl.run("reduce", "sum", np.arange(3.0), "--expression", "6 // int8(2 / x) % 0")
    assert out.split()[-1] == b"0"
    assert "warning: an integer was divided by zero" in err
    assert "was cast to an integer" in err


@pytest.mark.parametrize(
    "marked", ["x +\t$* 2", "x + " * 99 + "$y" + " + x" * 99, "x $& 1", "x$\x1b"]
)
def test_a_mistake_is_pointed_at(cpu_ctl, marked):
    text, place = marked.replace("$", ""), marked.index("$")
    _, err = cpu_ctl.run("reduce", "sum", np.ones(3), "--where", text, status=2)
    message, excerpt, caret = err.splitlines()[:3]
    assert message.startswith(f"gpuoffloadctl: --where: column {place + 1}: ")
    assert excerpt[caret.index("^")] == text[place].replace("\x1b", "\\")
    assert len(excerpt) < 150


def test_arguments_that_do_not_fit_are_refused(cpu_ctl):
    ctl, x = cpu_ctl, np.ones(3)
    many = {f"v{i}": x for i in range(17)}
    for arguments, saying, status in [
        (["--where", "a > 0", *variables(ctl, a=x)], "FILE|-|@NAME or --expression", 2),
        ([x, "--expression", "a", *variables(ctl, a=x)], "none uses x", 2),
        ([x, x, "--expression", "x"], "give each further array as NAME=FILE", 2),
        ([x, "--where", "x > 0", *variables(ctl, x=x)], "x is given twice", 2),
        ([x, "--where", "x > 0", "--mask", x], "either --mask or --where", 2),
        ([x, "--weights-expression", "x"], "needs histogram", 2),
        ([x, "--with-expression", "x"], "--with-expression needs dot", 2),
        (["--expression", "a", "a="], "needs a FILE", 2),
        (["--expression", "a + b", "a=-", "b=-"], "only one array", 2),
        (["--expression", "+".join(many), *variables(ctl, **many)], "the limit is 16", 2),
        (["--expression", "x+" * 50_000, x], "the limit is 4096 bytes", 2),
        ([x, "--where", "x"], "--where must be bool", 1),
        ([x, "--expression", "x + b", *variables(ctl, b=np.ones(4))], "does not broadcast", 1),
    ]:
        ctl.refuses("reduce", "sum", *arguments, saying=saying, status=status)
    ctl.refuses("store", "out.npy", saying="needs --expression", status=2)


def test_a_file_may_have_an_equals_sign_in_its_name(cpu_ctl, tmp_path):
    np.save(tmp_path / "a=b.npy", np.arange(4))
    assert cpu_ctl.reduce("sum", "a=b.npy") == {"sum": 6}
    assert cpu_ctl.reduce("sum", "./a=b.npy", "--where", "x > 1") == {"sum": 5}


def test_store_selects(ctl):
    def stored(*arguments):
        return np.load(io.BytesIO(ctl.output("store", "-", *arguments)))

    x = np.asfortranarray(np.arange(24.0).reshape(4, 3, 2) % 5)
    indices, mask = np.asfortranarray([[3, -4, 1], [0, 0, 2]], "i2"), np.array([True, False])
    for arguments, expected in [
        ((x, "--where", "x > 2"), x[x > 2]),
        ((x, "--where", "x > 9"), x[x > 9]),
        ((x, "--expression", "x + 1", "--mask", mask), x[..., 0].ravel() + 1),
        ((x, "--nonzero"), np.flatnonzero(x)),
        ((x, "--nonzero", "--expression", "x == 1"), np.flatnonzero(x == 1)),
        ((x, "--indices", indices), x[indices]),
        ((x.copy("C"), "--indices", indices), x[indices]),
        ((x, "--indices", indices, "--expression", "-x"), -x[indices]),
    ]:
        result = stored(*arguments)
        assert result.dtype == expected.dtype and np.array_equal(result, expected)
    ctl.refuses("store", "-", x, "--indices", np.array([0, 4]), saying="index 4, at position 1")
    ctl.refuses("store", "-", x, "--indices", np.ones(2), saying="integers, not float64")
    ctl.refuses("store", "-", x, "--nonzero", "--mask", mask, saying="only one of", status=2)
    ctl.refuses("store", "-", "--nonzero", saying="needs --expression", status=2)


def test_a_date_is_not_taken_for_a_subtraction(cpu_ctl):
    days = np.array(["2024-11-20"], "M8[D]")
    for date in (
        "2024-11-15",
        "2024-1-5",
        "2024/11/15",
        "2024-11",
        "2024/1",
        "9999-12-31",
        "1850-1-1",
        "1500/1/1",
        "2100-11",
        "11/15/2024",
    ):
        saying = [f"give {date} as", "no dates"]
        cpu_ctl.refuses("reduce", "count", days, "--where", f"x>{date}&1", saying=saying, status=2)
    counted, _ = cpu_ctl.run("reduce", "count", days, "--where", "x/24/30/1000<3600-10")
    assert counted.split()[-1] == b"1"
    counts = np.array([1989, 1991])
    assert (
        cpu_ctl.json("reduce", "count", counts, "--where", "(x>2000-10)&(x>2048/4/2)")["count"] == 1
    )
