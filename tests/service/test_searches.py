"""Searches from several clients and users share passes, and none of them can harm another."""

import itertools
import struct

import pytest
from harness import wait_until
from wire import ALICE, BOB, CAROL, expect, pb, view

FLOAT32, FLOAT64, INT64 = pb.DTYPE_FLOAT32, pb.DTYPE_FLOAT64, pb.DTYPE_INT64
ROWS = 256
SLOT = 64


class Searcher:
    """A client of a matrix with one column, whose rows hold their own numbers."""

    def __init__(self, service, user, slots=5):
        self.client = service.connect(user)
        self.matrix = self.client.open("0/ramp")
        self.host = self.client.allocate_host(SLOT * slots)
        self.streams = [self.client.new_stream() for _ in range(slots)]

    def request(self, slot, query, rows=ROWS, stride=1):
        """Asks for the two nearest rows."""
        at = SLOT * slot
        struct.pack_into("<f", self.client.memory(self.host), at, query)
        search = {
            "matrix": view(self.matrix, rows, 1, strides=[stride, 1]),
            "queries": view(self.host, 1, dtype=FLOAT32, offset=at),
            "scores": view(self.host, 2, dtype=FLOAT64, offset=at + 8),
            "rows": view(self.host, 2, dtype=INT64, offset=at + 24),
            "metric": 2,
        }
        return self.client.request(stream=self.streams[slot], search=search)

    def send(self, queries, **shape):
        requests = [self.request(slot, query, **shape) for slot, query in enumerate(queries)]
        return self.client.send(*requests)

    def hits(self, slot, number):
        expect(self.client.wait(number), "OK")
        return struct.unpack_from("<2d2q", self.client.memory(self.host), SLOT * slot + 8)

    def check(self, queries, numbers):
        for slot, (query, number) in enumerate(zip(queries, numbers, strict=True)):
            assert self.hits(slot, number) == (0, 1, query, query - 1)


@pytest.fixture
def root(service):
    client = service.start(f"[cpu]\nthreads = 1\n[user {CAROL.uid}]\ndevice_bytes = 0").connect()
    host, buffer = client.allocate_host(ROWS), client.allocate(ROWS)
    client.memory(host)[:] = bytes(range(ROWS))
    client.call(
        stream=client.stream, copy={"destination": view(buffer, ROWS), "source": view(host, ROWS)}
    )
    layout = {"dtype": pb.DTYPE_UINT8, "shape": [ROWS]}
    client.call(
        publish={"buffer": buffer, "name": b"ramp", "layout": layout, "access": pb.ACCESS_EVERYONE}
    )
    return client


def test_users_share_passes_and_each_gets_its_own_answer(service, root):
    """Each user has one search, so a shared pass has several users."""
    users = [ALICE._replace(uid=62000 + i) for i in range(6)]
    searchers = [Searcher(service, user, 1) for user in users]
    queries = [10, 20, float("nan"), 40, 50, 60]
    with service.frozen():
        sent = [each.send([query]) for each, query in zip(searchers, queries, strict=True)]
    for each, query, numbers in zip(searchers, queries, sent, strict=True):
        if query == query:
            each.check([query], numbers)
        else:
            expect(each.client.wait(numbers[0]), "INVALID", "query 0 is not finite")
    counts = root.status()["searches"]
    assert counts["queries"] == 6 > counts["passes"] and counts["shared_passes"] > 0
    sizes = {bucket["le_queries"]: bucket["count"] for bucket in counts["batch_sizes"]}
    assert sizes[1] == counts["passes"] - counts["shared_passes"] and sizes[8] == counts["passes"]


@pytest.mark.parametrize("way", ["cancels", "dies"])
def test_one_who_goes_leaves_the_pass_to_the_rest(service, root, way):
    """Every row is the first, so these passes take a while."""
    leaver, stayer = Searcher(service, ALICE), Searcher(service, ALICE)
    long = {"rows": 1 << 17, "stride": 0}
    with service.frozen():
        gone, kept = leaver.send([1] * 5, **long), stayer.send([3] * 5, **long)
    leaver.client.ping()
    if way == "dies":
        leaver.client.close()
    else:
        leaver.client.send(*[pb.Request(cancel={"request": number}) for number in gone])
        assert {leaver.client.wait(n).code for n in gone} <= {pb.CODE_OK, pb.CODE_CANCELLED}
    assert [stayer.hits(slot, number) for slot, number in enumerate(kept)] == [(9, 9, 0, 1)] * 5
    wait_until(lambda: root.used(ALICE)["queued_operations"] == 0, "the searches to end")
    assert root.used(ALICE)["device_bytes"] == 0


def test_endless_searches_hold_up_nobody_and_stop_when_all_are_cancelled(service, root):
    greedy, modest = Searcher(service, ALICE), Searcher(service, BOB)
    endless = {"rows": 1 << 50, "stride": 0}
    running = greedy.send([1, 2], **endless)
    wait_until(lambda: root.status()["devices"][0]["running_jobs"], "the pass to start")
    waiting = greedy.client.send(greedy.request(2, 3, **endless))
    modest.check([7, 8], modest.send([7, 8]))
    assert modest.hits(0, *modest.send([2], rows=100, stride=0)) == (4, 4, 0, 1)
    for numbers in waiting, running:
        greedy.client.send(*[pb.Request(cancel={"request": number}) for number in numbers])
        for number in numbers:
            expect(greedy.client.wait(number), "CANCELLED")
    assert root.status()["devices"][0]["running_jobs"] == 0


def test_a_user_with_many_queries_has_passes_of_its_own(service, root):
    greedy, modest = Searcher(service, ALICE), Searcher(service, BOB)
    count, long = 1 << 16, {"rows": 1 << 14, "stride": 0}
    request, hits = greedy.request(0, 1, **long), greedy.client.allocate(16 * count)
    request.search.queries.CopyFrom(view(greedy.host, count, 1, dtype=FLOAT32, strides=[0, 4]))
    request.search.scores.CopyFrom(view(hits, count, 1, dtype=FLOAT64))
    request.search.rows.CopyFrom(view(hits, count, 1, dtype=INT64, offset=8 * count))
    greedy.client.send(request)
    greedy.client.ping()
    for query in range(3):
        assert modest.hits(0, *modest.send([query], **long)) == (query**2, query**2, 0, 1)
    assert root.status()["searches"]["shared_passes"] == 0
    assert root.used(ALICE)["queued_operations"] == 1


def test_one_who_cannot_pay_for_a_pass_fails_nobody_else(service, root):
    poor, rich = Searcher(service, CAROL), Searcher(service, BOB)
    for order in itertools.permutations([poor, rich]):
        with service.frozen():
            sent = {each: each.send([5, 6, 7]) for each in order}
        rich.check([5, 6, 7], sent[rich])
        for slot, number in enumerate(sent[poor]):
            if poor.client.wait(number).code:
                expect(poor.client.wait(number), "OVER_QUOTA", "scratch memory")
                poor.client.call(stream=poor.streams[slot], acknowledge={})


def test_bad_searches_are_refused(service, root):
    one = Searcher(service, BOB)
    store = bytes([1, pb.DTYPE_BOOL, pb.DTYPE_BOOL, 0, 48, 0, 0])
    program = pb.Program(constants=[1], instructions=store)
    for change, code, words in [
        ({"metric": 3}, "UNSUPPORTED", "metric 3"),
        ({"rows": view(one.host, 2, dtype=INT64, offset=16)}, "INVALID", "overlaps the array of"),
        ({"rows": view(one.host, 2, dtype=INT64, offset=0)}, "INVALID", "overlaps"),
        ({"rows": view(one.host, 3, dtype=INT64, offset=24)}, "INVALID", "needs (2,)"),
        ({"rows": view(one.host, 2, dtype=FLOAT64, offset=24)}, "INVALID", "must be int64"),
        ({"rows": view(one.matrix, 2, dtype=INT64)}, "DENIED", "read-only"),
        ({"rows": None}, "INVALID", "the array of rows is missing"),
        ({"scores": view(one.host, 0, dtype=FLOAT64)}, "INVALID", "k is 0"),
        ({"matrix": None}, "INVALID", "the matrix is missing"),
        ({"matrix": view(one.matrix, ROWS + 1, 1)}, "INVALID", "out of bounds"),
        ({"filter": view(one.host, ROWS)}, "INVALID", "overlaps the filter"),
        ({"program": program}, "INVALID", "needs a filter"),
        ({"program": program, "filter": view(0, 1, ROWS)}, "INVALID", "the filter has shape"),
    ]:
        fields = {field.name: value for field, value in one.request(0, 9).search.ListFields()}
        expect(one.client.attempt(search=fields | change), code, words)
    one.check([9], one.send([9]))


def test_a_pass_that_has_only_just_begun_starts_again_with_a_latecomer(service, root):
    one, other = Searcher(service, ALICE), Searcher(service, ALICE)
    long = {"rows": 1 << 19, "stride": 0}

    def latecomer_shares():
        before = root.status()["searches"]["shared_passes"]
        first = one.send([1], **long)
        one.client.ping()
        second = other.send([2], **long)
        assert one.hits(0, *first) == (1, 1, 0, 1)
        root.ping()  # The second's pass has begun.
        assert one.hits(0, *one.send([3], **long)) == (9, 9, 0, 1)
        assert other.hits(0, *second) == (4, 4, 0, 1)
        return root.status()["searches"]["shared_passes"] > before

    wait_until(latecomer_shares, "a latecomer to share a pass")
