"""The container commands of docs/clusters.md, in the real engines."""

import json
import re
from pathlib import Path

import pytest
from docs.manual import block
from harness import BUILD
from machine import failure, sh

# The machine has no network, and its kernel has no modules for bridges or overlays.
PODMAN = {
    "containers.conf": '[containers]\nnetns = "none"\n'
    '[engine]\nruntime = "crun"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n',
    "storage.conf": '[storage]\ndriver = "vfs"\n',
}
DOCKER = {"bridge": "none", "iptables": False, "storage-driver": "vfs"}
FIRST_SUBORDINATE_ID = 200000


@pytest.fixture(scope="module")
def image():
    """An archive of the client's side alone. Its program prints a sum, and then the status."""
    sh(f"""
        mkdir /srv/image && cd /srv/image
        cp {BUILD}/examples/sum /usr/bin/gpuoffloadctl /bin/sh .
        cp --parents $(ldd sum gpuoffloadctl sh | grep -o '/[^ ]*' | sort -u) .
        printf '#!/sh\\n/sum && /gpuoffloadctl status --json --timeout 600\\n' >program
        chmod +x program
        tar -cf /srv/image.tar .
    """)
    return "/srv/image.tar"


def command(engine, group_option=None):
    text = block("docs/clusters.md", f"{engine} run").text.replace("IMAGE", "localhost/client")
    if group_option is None:
        return text
    return re.sub(r'--group-add ("[^"]*"|\S+)', group_option, text)


def assert_served_as(output, uid):
    total, status = output.split("\n", 1)
    assert total == "11"
    assert [user["uid"] for user in json.loads(status)["users"]] == [uid]


def assert_denied(script, user="root"):
    assert "permission denied" in failure(script, user).lower()


def test_root_in_rootless_podman_is_the_user_who_started_it(image):
    for name, text in PODMAN.items():
        sh(f"mkdir -p .config/containers; echo '{text}' >.config/containers/{name}", "alice")
    sh("install -d -o alice -m 700 /run/user/1000")
    sh(f"podman import {image} localhost/client", "alice")
    assert_served_as(sh(command("podman"), "alice"), 1000)
    assert_denied(command("podman", ""), "alice")


@pytest.fixture
def docker_start(image):
    def start(settings):
        Path("/etc/docker/daemon.json").write_text(json.dumps(DOCKER | settings))
        sh(f"systemctl start docker; docker import {image} localhost/client")

    yield start
    sh("systemctl stop docker.socket docker containerd")


@pytest.mark.long
def test_a_docker_container_joins_the_socket_s_group_by_number(docker_start):
    docker_start({})
    assert_served_as(sh(command("docker")), 1000)
    assert_denied(command("docker", ""))


@pytest.mark.long
def test_remapped_ids_need_a_socket_group_in_their_range(docker_start, drop_in):
    first = FIRST_SUBORDINATE_ID
    sh(f"""
        useradd --system remapped
        groupadd --gid {first + 500} containers
        echo remapped:{first}:65536 | tee -a /etc/subuid /etc/subgid
    """)
    docker_start({"userns-remap": "remapped"})
    assert_denied(command("docker"))
    drop_in("gpuoffloadd.socket", f"[Socket]\nSocketGroup={first + 500}\n")
    sh("systemctl restart gpuoffloadd.socket")
    assert_served_as(sh(command("docker", "--group-add 500")), first + 1000)
