"""The daemon runs a program only if it keeps every rule of compute/program.h."""

import struct

import pytest
from wire import pb, view

BOOL, INT32, INT64, FLOAT32 = pb.DTYPE_BOOL, pb.DTYPE_INT32, pb.DTYPE_INT64, pb.DTYPE_FLOAT32
LOAD, STORE, ADD, DIVIDE, WHERE = 0, 1, 16, 19, 34
CONSTANT = 48


def instruction(opcode, target, *operands, types=(INT32, INT32)):
    return bytes([opcode, *types, target, *operands]).ljust(7, b"\0")


FIRST, LAST = instruction(LOAD, 0, 0), instruction(STORE, 0, 1)
ADDITION = instruction(ADD, 1, 0, CONSTANT)


@pytest.fixture
def attempt(client):
    """Sums a program's result over [1, 2, 3]. The default program adds 10 to each."""
    host = client.allocate_host(12)
    client.memory(host)[:] = struct.pack("<3i", 1, 2, 3)

    def send(instructions=FIRST + ADDITION + LAST, arrays=(3,), constants=(10,), **fields):
        views = [view(host, length, dtype=INT32) for length in arrays]
        program = {"arrays": views, "constants": constants, "instructions": instructions}
        reduce = {"source": view(0, 3, dtype=INT32), "ops": pb.OP_SUM, "program": program, **fields}
        return client.ask(stream=client.new_stream(), reduce=reduce)

    return send


def test_a_program_at_every_limit_runs(attempt):
    longest = FIRST + instruction(ADD, 47, 0, CONSTANT + 159) * 502 + instruction(STORE, 0, 47)
    assert attempt().results.values == [36]
    assert attempt(longest, [3] * 16, range(160)).results.values == [6 + 3 * 159]


def test_each_broken_rule_is_refused(attempt):
    def around(*middle):
        return {"instructions": b"".join([FIRST, *middle, LAST])}

    floats = (FLOAT32, FLOAT32)
    for changes, message in [
        ({"instructions": b""}, "cannot take 0 bytes"),
        (around(b"\0"), "cannot take 15 bytes"),
        (around(ADDITION * 503), "505 instructions are over the limit of 504"),
        ({"arrays": [3] * 17}, "17 arrays are over the limit of 16"),
        ({"arrays": [3] * 50_000}, "50000 arrays are over the limit of 16"),
        ({"constants": range(161)}, "161 constants are over the limit of 160"),
        ({"arrays": [4]}, "out of bounds"),
        ({"arrays": [2]}, "does not broadcast"),
        ({"arrays": []}, "instruction 0: there is no array 0 of int32"),
        (around(instruction(LOAD, 1, 0, types=(INT64, INT64))), "no array 0 of int64"),
        (around(instruction(LOAD, 1, 0, types=(INT32, INT64))), "is unsupported"),
        (around(instruction(DIVIDE, 1, 0, 0)), "is unsupported"),
        (around(instruction(255, 1, 0, 0)), "is unsupported"),
        (around(instruction(ADD, 48, 0, 0)), "there is no register 48"),
        (around(instruction(ADD, 1, 0, 2)), "register 2 holds no int32"),
        (around(instruction(ADD, 1, 0, 0, types=floats)), "register 0 holds no float32"),
        (around(instruction(WHERE, 1, 0, 0, 0)), "register 0 holds no bool"),
        (around(instruction(WHERE, 1, 0, 0, CONSTANT)), "constant 0, 0xa, is no bool"),
        ({"constants": [2**32]}, "is no int32"),
        ({"constants": []}, "there is no constant 0"),
        (around(instruction(ADD, 0, 0, CONSTANT)), "is also an operand"),
        (around(instruction(ADD, 1, 0, 0, 9)), "too many operands"),
        (around(instruction(LOAD, 1, 0, 9)), "too many operands"),
        (around(ADDITION, LAST), "no operand awaits result 0"),
        (around(ADDITION, instruction(STORE, 1, 1)), "no operand awaits result 1"),
        (around(ADDITION, instruction(STORE, 3, 1)), "no operand awaits result 3"),
        ({"source": view(0, 3, dtype=INT64)}, "no operand awaits result 0 as int32"),
        ({"instructions": FIRST + ADDITION + LAST + FIRST}, "must end with a store"),
        ({"mask": view(0, 3, dtype=BOOL)}, "does not compute the mask"),
        ({"source": view(0, 3, dtype=INT32, offset=4)}, "no offset or strides"),
        ({"segments": view(0, 2, dtype=INT32)}, "segments: "),
        ({"program": None}, "source: "),
    ]:
        reply = attempt(**changes)
        assert reply.code in (pb.CODE_INVALID, pb.CODE_UNSUPPORTED), message
        assert message in reply.message
