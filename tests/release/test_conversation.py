"""A client of each release still gets its answers: as recorded bytes, and as a compiled program."""

from releases import HEADER, SCHEMA, output, program
from wire import pb  # first, since it skips these tests without protobuf

# isort: split
import schema
from replay import events, replay

# Nothing that passes through rings can be recorded. service/ring_client.py pins their layout.
UNRECORDED = {"new_rings", "start_rings"}


def test_the_schema_has_only_grown(release):
    assert not schema.promises(release / "gpuoffload.proto") - schema.promises(SCHEMA)


def test_the_recording_has_every_kind_of_request_and_step(release):
    frames = [pb.Requests.FromString(data) for _, verb, _, data in events(release) if verb == ">"]
    requests = [request for one in frames for request in one.requests]
    steps = [step for request in requests for step in request.new_plan.steps]
    known = schema.field_names(release / "gpuoffload.proto")
    for name, messages in ("Request", requests), ("Step", steps):
        used = {field.name for message in messages for field, _ in message.ListFields()}
        assert used == set(known[name]) - UNRECORDED


def test_the_recording_replays(release, backend, start_daemon):
    replay(release, start_daemon(backend).socket)


def test_a_program_built_with_the_old_header_runs(release, backend, start_daemon):
    output(program(release, "conversation"), env=start_daemon(backend).client_env)


def test_its_source_still_compiles(release):
    strict = [f"-Werror={name}" for name in ("implicit", "incompatible-pointer-types")]
    output("cc", "-fsyntax-only", *strict, "-I", HEADER.parent, *release.glob("*.c"))
