"""Stands between a client and a daemon, and writes down what passes.

Each line is a connection's number and one event. Bytes are in base64.

    N > BYTES                  a frame from the client, without its length
    N < BYTES                  a frame from the daemon
    N put HANDLE OFFSET BYTES  the client changed a host buffer
    N got HANDLE OFFSET BYTES  the daemon did

A frame is forwarded only once the last has been answered. That fixes the order of the events, and
tells whose write a change of memory is.
"""

import base64
import contextlib
import mmap
import os
import select
import socket
import subprocess
import time

import numpy as np
from harness import PATIENCE_SECONDS
from wire import frame, pb

# The library asks for a search's progress only once it has waited a while. And an evicted client
# must have its notice before it can ask anything more.
HELD_BACK, HOLD_SECONDS = ("tune", "evict"), 1


def read(source, size, descriptors):
    """Returns nothing at the end."""
    data = b""
    with contextlib.suppress(ConnectionResetError):
        while len(data) < size and (got := socket.recv_fds(source, size - len(data), 8))[0]:
            data += got[0]
            descriptors += got[1]
    assert len(data) in (0, size), "half a frame"
    return data


def frame_receive(source):
    """The payload, and the descriptors that came with it."""
    descriptors = []
    length = int.from_bytes(read(source, 4, descriptors), "little")
    return read(source, length, descriptors), descriptors


class Relay:
    """One connection."""

    def __init__(self, number, client, path, lines):
        self.number, self.client, self.lines = number, client, lines
        self.daemon = socket.socket(socket.AF_UNIX)
        self.daemon.settimeout(PATIENCE_SECONDS)
        self.daemon.connect(str(path))
        self.unanswered, self.descriptors, self.arenas, self.buffers = {}, [], {}, {}

    def note(self, event, data):
        self.lines.append(f"{self.number} {event} {base64.b64encode(data).decode()}\n")

    def note_changes(self, verb):
        for handle, (memory, known) in self.buffers.items():
            now = memory.copy()
            if len(changed := np.flatnonzero(now != known)):
                self.note(f"{verb} {handle} {changed[0]}", now[changed[0] : changed[-1] + 1])
                known[:] = now

    def follow(self, allocate, placement):
        if placement.arena_size:
            self.arenas[placement.arena] = mmap.mmap(self.descriptors[0], placement.arena_size)
            os.close(self.descriptors.pop(0))
        memory = np.frombuffer(self.arenas[placement.arena], "u1", allocate.size, placement.offset)
        self.buffers[allocate.handle] = memory, np.zeros_like(memory)

    def refuse_rings(self, request):
        """They would take the conversation past us. The library asks in a frame of its own."""
        refusal = pb.Reply(id=request.id, code=pb.CODE_UNSUPPORTED)
        self.client.sendall(frame(pb.Replies(replies=[refusal]).SerializeToString()))
        return True

    def pass_requests(self):
        """Returns whether the connection goes on, as does pass_replies()."""
        payload, _ = frame_receive(self.client)
        if not payload:
            return False
        requests = pb.Requests.FromString(payload).requests
        if requests[0].HasField("new_rings"):
            return self.refuse_rings(*requests)
        self.note_changes("put")
        self.note(">", payload)
        for request in requests:
            self.buffers.pop(request.release.handle, None)
        self.unanswered = {request.id: request for request in requests if request.id}
        self.daemon.sendall(frame(payload))
        if any(request.WhichOneof("kind") in HELD_BACK for request in requests):
            time.sleep(HOLD_SECONDS)
        while self.unanswered:
            assert self.pass_replies()
        return True

    def pass_replies(self):
        payload, descriptors = frame_receive(self.daemon)
        if not payload:
            return False
        self.note("<", payload)
        self.descriptors += map(os.dup, descriptors)
        replies = pb.Replies.FromString(payload).replies
        for reply in replies:
            request = self.unanswered.pop(reply.id, pb.Request())
            if reply.HasField("placement"):
                self.follow(request.allocate, reply.placement)
            if request.stream and not self.unanswered:
                self.note_changes("got")
        assert socket.send_fds(self.client, [frame(payload)], descriptors) == len(frame(payload))
        for descriptor in descriptors:
            os.close(descriptor)
        return not any(reply.code and not reply.id for reply in replies)


def record(command, daemon):
    """Runs a client to its end, and returns the text."""
    lines, relays, path = [], [], daemon.directory / "relay"
    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        client = subprocess.Popen(command, env={**os.environ, "GPUOFFLOAD_SOCKET": str(path)})
        while client.poll() is None:
            # The daemon's end comes first: it may have dropped a client that then writes.
            ends = [end for relay in relays for end in (relay.daemon, relay.client)]
            ends = [end for end in ends if end.fileno() >= 0]
            ready = select.select([listener, *ends], [], [], 0.1)[0]
            if listener in ready:
                relays.append(Relay(len(relays), listener.accept()[0], daemon.socket, lines))
            elif ready:
                relay = next(one for one in relays if ready[0] in (one.daemon, one.client))
                if not (
                    relay.pass_replies() if ready[0] is relay.daemon else relay.pass_requests()
                ):
                    relay.client.close()
                    relay.daemon.close()
    assert client.returncode == 0
    return "".join(lines)
