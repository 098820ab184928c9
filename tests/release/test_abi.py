"""A program that was compiled against the last release still runs on this library."""

import re
import shutil

import abi
import pytest
from common import STORED, output

RELEASED = STORED / "libgpuoffload.abi"


@pytest.fixture(scope="module")
def description():
    if not shutil.which("abidiff"):
        pytest.skip("abidiff is not installed")
    if ".debug_info" not in output("readelf", "--sections", "--wide", abi.LIBRARY):
        pytest.skip("this build type has no debugging information")
    return abi.describe()


def test_the_library_is_compatible(description):
    found = list(abi.breaks(RELEASED, description))
    assert not found, "\n".join(found)


def grown(description):
    """As if a copy of `ddof` had been added at the end of the options of a reduction."""
    struct = r"(name='gpuoffload_reduce_options' size-in-bits=')(\d+)('.*?)(</class-decl>)"
    ddof = re.search(r"<var-decl name='ddof'[^>]*>", description)[0].replace("ddof", "more")

    def grow(match):
        member = f"<data-member access='public' layout-offset-in-bits='{match[2]}'>{ddof}"
        return f"{match[1]}{int(match[2]) + 64}{match[3]}{member}</data-member>{match[4]}"

    return re.sub(struct, grow, description, flags=re.S)


def test_a_struct_with_a_size_may_grow(description):
    assert grown(description) != description
    assert not list(abi.breaks(RELEASED, grown(description)))


@pytest.mark.parametrize(
    ("old", "new", "report"),
    [
        (r"gpuoffload_fd'", "gpuoffload_descriptor'", "gpuoffload_fd"),
        (r"name='ddof'", "name='freedom'", "lost ddof"),
        (r"'\d+'(>\s*<var-decl name='ddof')", r"'96'\1", "offset changed"),
    ],
)
def test_a_break_is_reported_even_beside_growth(description, old, new, report):
    assert report in "\n".join(abi.breaks(RELEASED, re.sub(old, new, grown(description))))
