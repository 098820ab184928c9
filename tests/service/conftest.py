"""Daemons for the tests of the service. Each is stopped and checked when its test ends."""

import contextlib

import pytest

pytest.register_assert_rewrite("ring_client", "service", "wire")

from service import Service  # noqa: E402


@pytest.fixture
def new_service():
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(Service())


@pytest.fixture
def service(new_service):
    """Not yet started."""
    return new_service()


@pytest.fixture
def client(service):
    """A client of a daemon with the default settings."""
    return service.start().connect()
