"""Publishing an array under a name, and opening one."""

from __future__ import annotations

import grp
import os
from typing import Literal

from . import _c
from ._c import View
from ._errors import ArgumentError

Access = Literal["owner", "group", "everyone"]

_ACCESS = {"owner": _c.ACCESS_OWNER, "group": _c.ACCESS_GROUP, "everyone": _c.ACCESS_EVERYONE}


def publish_options(access: Access, group: int | str | None) -> tuple[int, int]:
    """The library's code for the access, and the gid."""
    if access not in _ACCESS:
        raise ArgumentError(f"access is one of {', '.join(_ACCESS)}, not {access!r}")
    if group is not None and access != "group":
        raise ArgumentError(f"group {group!r} needs access='group'")
    try:
        gid = grp.getgrnam(group).gr_gid if isinstance(group, str) else group
    except KeyError:
        raise ArgumentError(f"there is no group {group!r}") from None
    if gid is None:
        gid = os.getgid() if access == "group" else 0
    if not 0 <= gid < 2**32:
        raise ArgumentError(f"{gid} is not a gid")
    return _ACCESS[access], gid


def can_publish(view: View) -> bool:
    """A name stands for all of a device buffer."""
    return (
        view.buffer.device != _c.HOST
        and view.size * view.dtype.itemsize == view.buffer.size
        and (view.is_packed or view.is_fortran)
    )
