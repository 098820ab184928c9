"""Plays the session in docs/internals/protocol.md to a daemon, and expects the replies shown."""

import contextlib
import re
import struct

from harness import ROOT
from manual import block
from service.wire import Client, pb

PAGE = "docs/internals/protocol.md"


def abbreviations():
    prose = " ".join((ROOT / PAGE).read_text().split())
    pattern = r"`(\w)` and `(\w)` stand for `(.*?)` and the same with buffer (\d+)"
    first, second, view, buffer = re.search(pattern, prose).groups()
    return {first: view, second: re.sub(r"(?<=buffer: )\d+", buffer, view)}


def parse(text, kind):
    from google.protobuf import text_format  # only once wire.py has found it installed

    views = abbreviations()
    return text_format.Parse(re.sub(r"\b[A-Z]\b", lambda name: views[name[0]], text), kind())


def assert_has(message, shown):
    """For a message that the page shortens: each field that it shows has that value."""
    for field, value in shown.ListFields():
        actual = getattr(message, field.name)
        if not field.message_type:
            assert actual == value, field.name
        elif hasattr(value, "ListFields"):
            assert_has(actual, value)
        else:
            for pair in zip(actual, value, strict=True):
                assert_has(*pair)


class Player:
    """Has a method for each kind of line. A remark beside a message is checked too."""

    def __init__(self, client):
        self.client, self.placement = client, None
        self.sent, self.answered = [], []

    def request(self, text, remark):
        request = parse(text, pb.Request)
        if remark:
            assert request.reduce.ops == sum(map(pb.Op.Value, remark.split(" | ")))
        self.sent += self.client.send(request)

    def reply(self, text, remark):
        shown = parse(text.replace("...", ""), pb.Reply)
        assert shown.id in self.sent
        reply = self.client.wait(shown.id)
        self.answered.append(shown.id)
        if "..." in text:
            assert_has(reply, shown)
        else:
            assert reply == shown
        if remark == "with a descriptor":
            assert len(self.client.descriptors) == 1
            self.placement = reply.placement
        elif remark:
            real, integer = re.fullmatch(r"the bits of (\S+), then (\d+)", remark).groups()
            bits = struct.pack("<2Q", *reply.results.values)
            assert bits == struct.pack("<dq", float(real), int(integer))

    def action(self, text):
        pattern = r"map and touch the arena; store (.*) at offset (\d+)"
        numbers, offset = re.fullmatch(pattern, text).groups()
        values = [float(number) for number in re.split(", | and ", numbers)]
        arena = self.client.arenas[self.client.map(self.placement)]
        struct.pack_into(f"<{len(values)}d", arena, int(offset), *values)


def daemon_age(daemon, session):
    """A daemon counts its clients and arenas, so the page's numbers tell how many came before."""
    clients, arenas = (
        int(re.search(rf"{name}: (\d+)", session)[1]) for name in ("client", "arena")
    )
    for number in range(1, clients):
        with contextlib.closing(Client(daemon.socket)) as earlier:
            if number < arenas:
                earlier.allocate_host(1)


def test_the_session(start_daemon):
    daemon, session = start_daemon(), block(PAGE, "hello {").text
    daemon_age(daemon, session)
    with contextlib.closing(Client(daemon.socket, hello=False)) as client:
        player = Player(client)
        for line in session.splitlines():
            if line.startswith(" "):
                player.action(line.strip())
                continue
            text, _, remark = line[1:].partition("   ")
            {">": player.request, "<": player.reply}[line[0]](text, remark.strip())
        assert sorted(player.answered) == sorted(player.sent) != []
        assert not client.notices and not client.descriptors
