"""Every constant, protocol field, option, JSON field, metric and Python name is still there."""

import pytest
from common import STORED

pytest.importorskip("google.protobuf")

import names


def test_no_name_has_gone(cpu_daemon):
    stored = set((STORED / "public-names.txt").read_text().splitlines())
    assert not sorted(stored - names.everything(cpu_daemon))
