"""What `cmake --install` gives, used from a prefix that has been moved since."""

import configparser
import re
import shlex

import pytest
from harness import ROOT
from outside import SUM, VERSION, home_install, library_of, shell, shell_at_home, snippet, sum_write

OPTION = re.compile(r"--[a-z][a-z-]+")


@pytest.fixture(scope="module")
def home(tmp_path_factory, build):
    return home_install(tmp_path_factory.mktemp("prefix"), build)


def test_pkg_config(home, tmp_path):
    sum_write(tmp_path)
    script = snippet("pkg-config", "sh") + "pkg-config --modversion gpuoffload"
    assert shell_at_home(script, tmp_path, home).split() == [SUM, VERSION]
    assert library_of(tmp_path / "sum").startswith(str(home))


def test_find_package(home, tmp_path):
    sum_write(tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(snippet("find_package", "cmake"))
    assert shell_at_home(snippet("find_package", "sh"), tmp_path, home).split()[-1] == SUM
    assert library_of(tmp_path / "build/sum").startswith(str(home))


def test_the_tool_finds_the_library_beside_it(home):
    assert library_of(home / ".local/bin/gpuoffloadctl") == (
        f"{home}/.local/lib/libgpuoffload.so.{VERSION}"
    )
    script = "printf abc | gpuoffloadd -- gpuoffloadctl reduce sum - --dtype uint8"
    assert shell_at_home(script, home, home).split()[-1] == "294"


def test_every_header_and_the_schema_are_installed(home):
    pairs = [(header, "include") for header in ROOT.glob("client/include/*")]
    for source, folder in [*pairs, (ROOT / "proto/gpuoffload.proto", "share/gpuoffload")]:
        assert (home / ".local" / folder / source.name).read_bytes() == source.read_bytes()


@pytest.mark.parametrize("prefix", ["/opt/offload", "relative"])
def test_units_name_the_prefix_and_not_destdir(build, tmp_path, prefix):
    shell(f"cmake --install '{build}' --prefix {prefix}", tmp_path, DESTDIR=tmp_path / "stage")
    final = tmp_path / prefix
    staged = tmp_path / "stage" / final.relative_to("/")
    for unit, program in [
        ("lib/systemd/system/gpuoffloadd.service", "gpuoffloadd"),
        ("lib/systemd/user/gpuoffloadd.service", "gpuoffloadd"),
    ]:
        text = (staged / unit).read_text()
        assert re.findall(r"^ExecStart=(\S+)", text, re.M) == [f"{final}/bin/{program}"]
        assert "@CMAKE" not in text
        assert ("$MAINPID" in text) == (program == "gpuoffloadd")


def man(home, page):
    path = home / ".local/share/man"
    assert path.exists(), "the build found no scdoc; install it and configure again"
    return shell(f"man -M '{path}' {page}", home, LC_ALL="C", MANWIDTH=1000)


def commands(home):
    usage = shell_at_home("gpuoffloadctl --help", home, home)
    return re.findall(r"^  (\w+)", usage.split("Commands:")[1].split("\n\n")[0], re.M)


def test_the_daemons_page_has_the_options_of_its_help(home):
    usage = shell_at_home("gpuoffloadd --help", home, home)
    assert set(OPTION.findall(man(home, "8 gpuoffloadd"))) == set(OPTION.findall(usage))


def test_the_tools_page_has_the_commands_and_options_of_its_help(home):
    page, options = man(home, "1 gpuoffloadctl"), set()
    for command in commands(home):
        assert re.search(rf"^ {{7}}{command}\b", page, re.M), command
        usage = shell_at_home(f"gpuoffloadctl {command} --help", home, home)
        options.update(re.findall(rf"^  ({OPTION.pattern})", usage, re.M))
    assert set(OPTION.findall(page)) == options


def test_the_configuration_page_has_the_keys_and_defaults_of_the_example(home):
    page = man(home, "5 gpuoffload.conf")
    example = (ROOT / "systemd/examples/gpuoffload.conf").read_text()
    parsed = configparser.RawConfigParser()
    parsed.read_string(re.sub(r"^#(?=\w+ =)", "", example, flags=re.M))
    assert parsed.sections()
    for section in parsed.sections():
        text = re.search(rf"^\[{section}\]\n(.*?)^\S", page, re.M | re.S)[1]
        assert dict(re.findall(r"(\w+) = ?([\w%]*)", text)) == dict(parsed[section])


def complete(home, cwd, line):
    """What Tab offers at the end of a line, with the scripts loaded on demand from the prefix."""
    words = re.findall(r"[=:]|[^=: ]+", line) + ([""] if line.endswith(" ") else [])
    script = f"""
        set +e +o pipefail
        source /usr/share/bash-completion/bash_completion
        __load_completion {words[0]}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)}
        [[ $(complete -p {words[0]}) =~ -F\\ ([^ ]+) ]] && "${{BASH_REMATCH[1]}}" {words[0]}
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    return set(shell_at_home(script, cwd, home, XDG_DATA_HOME=home / ".local/share").split())


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("gpuoffloadd --c", "--config --check-config"),
        ("gpuoffloadd --backend c", "cpu cuda"),
        ("gpuoffloadd --config d", "data.npy"),
        ("gpuoffloadd --threads 2 -- gpuoffloadctl re", "reduce"),
        ("gpuoffloadctl se", "search selftest"),
        ("gpuoffloadctl --socket x st", "status store"),
        ("gpuoffloadctl status --w", "--watch"),
        ("gpuoffloadctl reduce --wi", "--with --with-expression"),
        ("gpuoffloadctl reduce sum,arg", "sum,argmin sum,argmax"),
        ("gpuoffloadctl reduce --axis 0 --json hi", "histogram"),
        ("gpuoffloadctl reduce sum d", "data.npy"),
        ("gpuoffloadctl reduce sum data.npy --axis ", ""),
        ("gpuoffloadctl put x - --dtype=float", "float16 float32 float64"),
        ("gpuoffloadctl put x - --access group:roo", "root"),
        ("gpuoffloadctl rm ", ""),
        ("gpuoffloadctl topk 3 d", "data.npy"),
        ("gpuoffloadctl store d", "data.npy"),
        ("gpuoffloadctl store ./lr=", "./lr=1.npy"),
        ("gpuoffloadctl update docs live=d", "data.npy"),
        ("gpuoffloadctl reduce sum a=data.npy b=d", "data.npy"),
        ("gpuoffloadctl reduce sum --mask=x:", "y.npy"),
    ],
)
def test_completion(home, tmp_path, line, offered):
    for name in "data.npy", "x:y.npy", "lr=1.npy":
        (tmp_path / name).touch()
    assert complete(home, tmp_path, line) == set(offered.split())
