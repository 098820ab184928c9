"""The fenced blocks of the manual, for the suites that run them."""

import re
from typing import NamedTuple

from harness import ROOT

MARKDOWN = [
    *sorted(ROOT.glob("*.md")),
    ROOT / "examples/README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)


class Block(NamedTuple):
    page: str
    language: str
    text: str


BLOCKS = [
    Block(str(path.relative_to(ROOT)), *found)
    for path in [*MARKDOWN, *sorted(ROOT.glob("man/*.scd"))]
    for found in FENCE.findall(path.read_text())
]


def block(page, words):
    found = [one for one in BLOCKS if one.page == page and words in one.text]
    assert len(found) == 1, f"{len(found)} blocks of {page} hold {words!r}"
    return found[0]
