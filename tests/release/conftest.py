"""Lets these suites use the service suites' settings for the simulated driver."""

import sys

from harness import ROOT

sys.path.append(str(ROOT / "tests" / "service"))
