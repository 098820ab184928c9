"""A client written from docs/internals/protocol.md alone, on Google's protobuf runtime.

It shares no code with libgpuoffload, and can also say what that library never would.
"""

import collections
import importlib.util
import itertools
import json
import mmap
import os
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
from typing import NamedTuple

import pytest
from harness import PATIENCE_SECONDS, ROOT


def schema_load():
    pytest.importorskip("google.protobuf", reason="protobuf is not installed")
    if not shutil.which("protoc"):
        pytest.skip("protoc (protobuf-compiler) is not installed", allow_module_level=True)
    with tempfile.TemporaryDirectory() as folder:
        command = ["protoc", f"--python_out={folder}", "gpuoffload.proto"]
        subprocess.run(command, cwd=ROOT / "proto", check=True)
        spec = importlib.util.spec_from_file_location("schema", f"{folder}/gpuoffload_pb2.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return module


pb = schema_load()

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
RINGS_SIZE = 16 * KIB


class User(NamedTuple):
    """Numbers only: no account is needed."""

    uid: int
    gid: int
    groups: tuple = ()


ALICE, BOB, CAROL = User(61001, 61001), User(61002, 61002), User(61003, 61003)


class Refused(Exception):
    def __init__(self, reply):
        super().__init__(f"{pb.Code.Name(reply.code)}: {reply.message}")
        self.reply = reply


def expect(reply, code, *words):
    """The reply has this code, and each of the words in its message."""
    assert pb.Code.Name(reply.code) == f"CODE_{code}", reply.message
    for word in words:
        assert str(word) in reply.message


def refusal(call, *args, **kwargs):
    """The reply that makes this call fail."""
    with pytest.raises(Refused) as caught:
        call(*args, **kwargs)
    return caught.value.reply


def frame(payload):
    return struct.pack("<I", len(payload)) + payload


def field(number, payload):
    """Length-delimited. Protobuf's own writer would merge what some tests repeat."""
    size = pb.Handle(handle=len(payload)).SerializeToString()[1:] or b"\0"
    tag = pb.Handle(handle=number << 3 | 2).SerializeToString()[1:]
    return tag + size + payload


def view(buffer, *shape, dtype=pb.DTYPE_UINT8, offset=0, strides=()):
    return pb.View(buffer=buffer, offset=offset, dtype=dtype, shape=shape, strides=strides)


def summing(source):
    return pb.Reduce(source=source, ops=pb.OP_SUM)


def connect_in_child(connection, path, user):
    """Connects from a child that has become `user`, and that lives until it is killed."""
    if user and os.geteuid() != 0:
        pytest.skip("only root can act as a second user")
    ours, theirs = socket.socketpair()
    if (pid := os.fork()) == 0:
        try:
            if user:
                os.setgroups(user.groups)
                os.setgid(user.gid)
                os.setuid(user.uid)
            error = connection.connect_ex(path)
            os.closerange(0, theirs.fileno())
            os.closerange(theirs.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
            theirs.send(bytes([error]))
            theirs.recv(1)
        finally:
            os._exit(0)
    theirs.close()
    return pid, ours, ours.recv(1)[0]


class Client:
    """One connection. With a `user`, or `forked`, the daemon sees a process of its own."""

    def __init__(self, path, user=None, forked=False, hello=True, command=b"test"):
        self.socket = socket.socket(socket.AF_UNIX)
        self.numbers = itertools.count(1)
        self.replies, self.notices = {}, []
        self.descriptors = collections.deque()
        self.arenas, self.placements = {}, {}
        self.child = self.lifeline = self.default_stream = self.rings = None
        try:
            self.connect(str(path), user, forked)
            if hello:
                self.greet(command)
        except BaseException:
            self.close()
            raise

    def connect(self, path, user, forked):
        if user or forked:
            self.child, self.lifeline, error = connect_in_child(self.socket, path, user)
            if error:
                raise OSError(error, os.strerror(error))
        else:
            self.socket.connect(path)
        self.socket.settimeout(PATIENCE_SECONDS)

    def greet(self, command=b"test"):
        self.welcome = self.call(hello=pb.Hello(version=1, command=command)).welcome

    def kill(self):
        """Kills the process that connected. The socket stays open here, as in a forked child."""
        os.kill(self.child, signal.SIGKILL)
        os.waitpid(self.child, 0)
        self.lifeline.close()
        self.child = None

    def close(self):
        self.socket.close()
        if self.child:
            self.kill()
        while self.descriptors:
            os.close(self.descriptors.pop())
        self.arenas.clear()

    # ---- Frames ----

    def request(self, **fields):
        return pb.Request(id=next(self.numbers), **fields)

    def send(self, *requests):
        # A daemon that has closed the socket has said why, and wait() will find that.
        try:
            self.socket.sendall(frame(pb.Requests(requests=requests).SerializeToString()))
        except (BrokenPipeError, ConnectionResetError):
            self.socket.shutdown(socket.SHUT_WR)
        return [request.id for request in requests]

    def read(self, size):
        data = bytearray()
        while len(data) < size:
            try:
                piece, descriptors, _, _ = socket.recv_fds(self.socket, size - len(data), 8)
            except ConnectionResetError:
                piece = None
            if not piece:
                raise EOFError
            data += piece
            self.descriptors += descriptors
        return bytes(data)

    def read_frame(self):
        (size,) = struct.unpack("<I", self.read(4))
        return pb.Replies.FromString(self.read(size)).replies

    def receive(self):
        for reply in self.read_frame():
            assert reply.id not in self.replies, "a request was answered twice"
            if reply.id:
                self.replies[reply.id] = reply
            else:
                self.notices.append(reply)

    def close_reason(self):
        """Reads to the end, and returns the notice that says why, if there is one."""
        with pytest.raises(EOFError):
            while True:
                self.receive()
        return self.notices[-1] if self.notices and self.notices[-1].code else None

    def wait(self, number):
        """The reply to a request, or the notice that stands for it."""
        try:
            while number not in self.replies:
                self.receive()
        except EOFError:
            if not (notice := self.close_reason()):
                raise
            return notice
        return self.replies[number]

    def submit(self, **fields):
        return self.send(self.request(**fields))[0]

    def ask(self, **fields):
        return self.wait(self.submit(**fields))

    def call(self, **fields):
        if (reply := self.ask(**fields)).code:
            raise Refused(reply)
        return reply

    # ---- Requests ----

    def ping(self):
        """A round trip: everything sent before it has been read."""
        self.call(least_loaded={})

    def status(self):
        return json.loads(self.call(status={}).json)

    def release(self, handle):
        self.call(release={"handle": handle})

    def new_stream(self, device=0):
        handle = next(self.numbers)
        self.call(new_stream={"handle": handle, "device": device})
        return handle

    @property
    def stream(self):
        self.default_stream = self.default_stream or self.new_stream()
        return self.default_stream

    def attempt(self, **fields):
        """An operation whose failure leaves the stream usable."""
        return self.ask(stream=self.stream, flags=pb.REQUEST_FLAG_SELF_ACKNOWLEDGING, **fields)

    def allocate(self, size, device=0):
        handle = next(self.numbers)
        self.call(allocate={"handle": handle, "size": size, "device": device})
        return handle

    def place(self, size):
        """The first step to a host buffer: its handle and placement."""
        handle = next(self.numbers)
        placement = self.call(allocate={"handle": handle, "size": size, "host": True}).placement
        self.placements[handle] = placement, size
        return handle, placement

    def map(self, placement):
        """The second step, for a new arena. Returns the handle to pin."""
        descriptor = self.descriptors.popleft()
        arena = self.arenas[placement.arena] = mmap.mmap(descriptor, placement.arena_size)
        os.close(descriptor)
        arena[:: mmap.PAGESIZE] = bytes(placement.arena_size // mmap.PAGESIZE)
        return placement.arena

    def allocate_host(self, size):
        handle, placement = self.place(size)
        if placement.arena_size:
            self.call(pin_arena={"handle": self.map(placement)})
        return handle

    def new_rings(self):
        """Returns their memory, untouched."""
        self.call(new_rings={})
        descriptor = self.descriptors.popleft()
        memory = mmap.mmap(descriptor, RINGS_SIZE)
        os.close(descriptor)
        return memory

    def start_rings(self):
        """This client goes on using the socket alone, as any may."""
        memory = self.new_rings()
        memory[:] = bytes(RINGS_SIZE)
        self.call(start_rings={})
        self.rings = memory

    def memory(self, handle):
        placement, size = self.placements[handle]
        return memoryview(self.arenas[placement.arena])[placement.offset :][:size]

    def fill(self, buffer, size, value):
        self.call(stream=self.stream, fill={"destination": view(buffer, size), "value": value})

    def sum(self, buffer, size):
        return self.call(stream=self.stream, reduce=summing(view(buffer, size))).results.values[0]

    def endless(self, buffer, stream=None):
        """A sum that would take weeks: one byte, 2^54 times over. Only the CPU can stop it soon."""
        source = view(buffer, 1 << 54, strides=[0])
        return self.submit(stream=stream or self.stream, reduce=summing(source))

    def publish(self, name, size=256, value=1, **fields):
        """Names a new array of equal bytes, and gives up its handle."""
        buffer = self.allocate(size)
        try:
            self.fill(buffer, size, value)
            layout = {"dtype": pb.DTYPE_UINT8, "shape": [size]}
            self.call(publish={"buffer": buffer, "name": name.encode(), "layout": layout, **fields})
        finally:
            self.release(buffer)

    def open(self, name):
        handle = next(self.numbers)
        self.call(open={"handle": handle, "name": name.encode()})
        return handle

    def remove(self, name):
        self.call(unpublish={"name": name.encode()})

    # ---- Parts of the status ----

    def used(self, user=None):
        """What is charged to a user, by default the one who runs the tests."""
        uid = user.uid if user else os.geteuid()
        found = [entry["quotas"] for entry in self.status()["users"] if entry["uid"] == uid]
        return collections.Counter({q: v["used"] for quotas in found for q, v in quotas.items()})

    def pool(self, device=0):
        """A device's pool or, for None, the pinned one."""
        return next(pool for pool in self.status()["pools"] if pool["device"] == device)
