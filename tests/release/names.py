"""The names that programs and scripts rely on, each as a line that later builds must give too."""

import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import CTL, DAEMON, FOLDER, HEADER, SCHEMA, output, without_comments
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from harness import BUILD, ROOT

JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def json_fields(value, path=""):
    """The path and type of every value. A null has no type, so its path counts by itself."""
    if isinstance(value, dict):
        return {line for key in value for line in json_fields(value[key], f"{path}.{key}")}
    if isinstance(value, list):
        return {line for item in value for line in json_fields(item, f"{path}[]")}
    return {path} if value is None else {path, f"{path} {JSON_TYPES[type(value)]}"}


def options_of(*command):
    """Those in the list of options: the examples show other programs' too."""
    text = output(*command, "--help")
    rows = re.findall(r"^ +((?:--[a-z-]+(?:, )?)+)", text, re.M)
    return {option for row in rows for option in OPTION.findall(row)}


def command_lines():
    yield from (f"gpuoffloadd {option}" for option in options_of(DAEMON))
    for command in re.findall(r"^  (?!gpuoffload)([a-z]+) ", output(CTL, "--help"), re.M):
        yield f"gpuoffloadctl {command}"
        yield from (f"gpuoffloadctl {command} {option}" for option in options_of(CTL, command))


def metrics(text):
    types = dict(re.findall(r"^# TYPE (\S+) (\S+)", text, re.M))
    yield from (f"metric {name} {kind}" for name, kind in types.items())
    for name, labels in re.findall(r"^(\w+)\{(.*)\}", text, re.M):
        yield f"metric {name} by {' '.join(sorted(re.findall(r'(?:^|,)([a-z_]+)=', labels)))}"


def printed(daemon):
    """What gpuoffloadctl prints for programs to read."""

    def ctl(line):
        return output(CTL, *line.split(), env=daemon.client_env, cwd=daemon.directory)

    np.save(daemon.directory / "data.npy", np.eye(2))
    ctl("put data data.npy --access group:0")
    operations = re.search(r"enum gpuoffload_op {(.*?)}", HEADER.read_text(), re.S)[1]
    operations = ",".join(re.findall(r"GPUOFFLOAD_(\w+) =", operations)).lower()
    for line in (
        f"reduce {operations} @data --with @data",
        "reduce sum,histogram @data --axis 0",
        "reduce histogram @data",
        "ls",
        "status",
        "tune --level none --device cpu",
    ):
        fields = json_fields(json.loads(ctl(f"{line} --json")))
        yield from (f"json {line.split()[0]} {field}" for field in fields)
    yield from metrics(ctl("metrics"))


def mpi():
    text = without_comments((HEADER.parent / "gpuoffload_mpi.h").read_text())
    for prototype in re.findall(r"^static inline ([^{]*)", text, re.M):
        yield "mpi " + re.sub(r" ?\w+(?=[,)])", "", " ".join(prototype.split()))


def python():
    env = {
        "PYTHONPATH": str(ROOT / "client" / "python"),
        "GPUOFFLOAD_LIBRARY": str(BUILD / "lib" / "libgpuoffload.so"),
    }
    yield from output(sys.executable, "-B", FOLDER / "python_names.py", env=env).splitlines()


def constants():
    """The ABI description lacks macros, and also enums that no function names."""
    text = without_comments(HEADER.read_text())
    names = set(re.findall(r"\bGPUOFFLOAD_(?!H\b|VERSION_)[A-Z0-9_]+\b(?!\()", text))
    lines = "".join(f'printf("c {name} = %lld\\n", (long long){name});\n' for name in names)
    with tempfile.TemporaryDirectory() as folder:
        source = f"#include <stdio.h>\nint main(void) {{\n{lines}}}\n"
        printer = Path(folder, "printer")
        output("cc", "-include", HEADER, "-x", "c", "-", "-o", printer, input=source)
        yield from output(printer).splitlines()


def wire():
    """Each field and enum value of the protocol, with its number and type."""
    with tempfile.NamedTemporaryFile() as compiled:
        output("protoc", f"--descriptor_set_out={compiled.name}", SCHEMA.name, cwd=SCHEMA.parent)
        schema = FileDescriptorSet.FromString(compiled.read()).file[0]
    yield f"wire {schema.syntax} {schema.package}"
    for enum in schema.enum_type:
        yield from (f"wire {enum.name}.{value.name} = {value.number}" for value in enum.value)
    for message in schema.message_type:
        for field in message.field:
            kind = field.type_name or field.Type.Name(field.type)
            kind += f", {field.Label.Name(field.label)}"
            if field.HasField("oneof_index"):
                kind += f" in {message.oneof_decl[field.oneof_index].name}"
            yield f"wire {message.name}.{field.name} = {field.number}: {kind}"


def everything(daemon):
    return {*constants(), *wire(), *command_lines(), *printed(daemon), *mpi(), *python()}
