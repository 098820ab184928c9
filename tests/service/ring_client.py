"""A client that uses the rings, written from docs/internals/protocol.md alone.

Its numbers are released: other people's clients have them too.
"""

import contextlib
import ctypes
import select
import time

import pytest
from harness import PATIENCE_SECONDS
from wire import Client, frame, pb

RING_SIZE, CAPACITY = 8192, 7936
END, SENT, TAKEN, BYTES = 0, 8, 128, 256
SEQUENTIALLY_CONSISTENT = 5

try:
    ATOMIC = ctypes.CDLL("libatomic.so.1")
except OSError:
    pytest.skip("libatomic1 is not installed", allow_module_level=True)


class Ring:
    """`position` is this end's."""

    def __init__(self, memory, offset, position):
        self.bytes = memoryview(memory)[offset + BYTES : offset + RING_SIZE]
        self.end, self.sent, self.taken = (
            ctypes.c_uint64.from_buffer(memory, offset + at) for at in (END, SENT, TAKEN)
        )
        self.position = position

    def replace_end(self, old, new):
        exchange = getattr(ATOMIC, "__atomic_compare_exchange_8")
        exchange.restype = ctypes.c_bool
        old, order = ctypes.c_uint64(old), SEQUENTIALLY_CONSISTENT
        return exchange(
            ctypes.byref(self.end), ctypes.byref(old), ctypes.c_uint64(new), order, order
        )

    def is_open(self):
        return self.end.value == 2 * self.position + 1

    def put(self, data):
        after = self.position + len(data)
        if not self.is_open() or after - self.taken.value > CAPACITY:
            return False
        for position, byte in enumerate(data, self.position):
            self.bytes[position % CAPACITY] = byte
        if not self.replace_end(2 * self.position + 1, 2 * after + 1):
            return False
        self.position = after
        return True

    def open(self):
        self.taken.value = self.position
        assert self.replace_end(0, 2 * self.position + 1)

    def close(self):
        """Returns what it held."""
        while not self.replace_end(end := self.end.value, 0):
            pass
        data = bytes(self.bytes[at % CAPACITY] for at in range(self.position, end // 2))
        self.position += len(data)
        return data


class RingClient(Client):
    """Its own methods still use the socket. Replies come by the ring only inside `listening`."""

    def __init__(self, path, **options):
        self.requests = Ring(bytearray(RING_SIZE), 0, 0)  # to count, until there are real ones
        self.answers = Ring(bytearray(RING_SIZE), 0, 0)
        self.from_ring = b""
        super().__init__(path, **options)
        self.start_rings()
        self.requests = Ring(self.rings, 0, self.requests.position)
        self.answers = Ring(self.rings, RING_SIZE, self.answers.position)
        self.requests.sent.value = self.requests.position

    def write(self, data):
        self.socket.sendall(data)
        self.requests.position += len(data)
        self.requests.sent.value = self.requests.position

    def send(self, *requests):
        self.write(framed(*requests))
        return [request.id for request in requests]

    def read(self, size):
        data, self.from_ring = self.from_ring[:size], self.from_ring[size:]
        rest = super().read(size - len(data))
        self.answers.position += len(rest)
        return data + rest

    @contextlib.contextmanager
    def listening(self):
        self.answers.open()
        yield
        self.from_ring += self.answers.close()

    @contextlib.contextmanager
    def caught_open(self, service):
        """Holds the daemon stopped, at a moment when the ring of requests is open."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            number = self.submit(least_loaded={})
            select.select([self.socket], [], [], PATIENCE_SECONDS)
            with service.frozen():  # at once, since it stays open only for microseconds
                self.receive()
                if number in self.replies and self.requests.is_open():
                    yield
                    return
        pytest.fail("the daemon never opened the ring")


def framed(*requests):
    return frame(pb.Requests(requests=requests).SerializeToString())
