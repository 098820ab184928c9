"""Stands in for a container engine: MODE IMAGE_FOLDER run [OPTION...] IMAGE COMMAND...

Run as root, it takes the host ids that such an engine would give, enters real user, mount and pid
namespaces, hides /run, mounts the volume, and runs the command in IMAGE_FOLDER.
"""

import argparse
import os

ROOTLESS_USER = 61001
SOCKET_GROUP = 61100  # that user is in it
FIRST_SUBORDINATE_ID = 200000

ENTER = 'mount -t tmpfs none /run; mkdir -p "$2"; mount --bind "$1" "$2"; shift 2; exec "$@"'


def identity(container):
    """The id inside, which is both uid and gid, then that id and the groups as the host sees."""
    if container.mode == "rootless":
        return 0, ROOTLESS_USER, [SOCKET_GROUP] if container.group_add == "keep-groups" else []
    shift = FIRST_SUBORDINATE_ID if container.mode == "remapped" else 0
    groups = [shift + int(container.group_add)] if container.group_add else []
    return container.user, shift + container.user, groups


def main():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("mode", choices=["rootless", "plain", "remapped"])
    parser.add_argument("folder")
    parser.add_argument("verb", choices=["run"])
    parser.add_argument("--rm", action="store_true")
    parser.add_argument("--volume", required=True)
    parser.add_argument("--user", type=int, default=0)
    parser.add_argument("--group-add")
    parser.add_argument("--security-opt", choices=["label=disable"])
    parser.add_argument("image", choices=["IMAGE"])
    parser.add_argument("command", nargs="+")
    container = parser.parse_args()

    inside, outside, groups = identity(container)
    os.chdir(container.folder)
    os.setgroups(groups)
    os.setgid(outside)
    os.setuid(outside)
    words = ["unshare", f"--map-user={inside}", f"--map-group={inside}", "--keep-caps"]
    words += ["--mount", "--pid", "--fork", "sh", "-ec", ENTER, "enter"]
    words += [*container.volume.split(":"), *container.command]
    os.execvpe("unshare", words, {"PATH": os.defpath})


if __name__ == "__main__":
    main()
