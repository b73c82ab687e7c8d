"""How much memory this process may use, how much of that is free, and giving it back."""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class _Layout(NamedTuple):
    """The files of one version of Linux's control groups."""

    membership: str  # Finds the group's path in /proc/self/cgroup.
    mount: str
    limit: str
    usage: str
    cache: str  # Finds the file cache in memory.stat. The kernel drops that when it needs room.


_LAYOUTS = (
    _Layout(r"^0::/(.*)", "", "memory.max", "memory.current", r"^(?:in)?active_file (\d+)"),
    _Layout(
        r"^\d+:(?:\w+,)*memory(?:,\w+)*:/(.*)",
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        r"^total_(?:in)?active_file (\d+)",
    ),
)
_ROOT = Path("/")

# Less freed memory than this is kept, for the next request to reuse.
WORTH_GIVING_BACK = 32 * 2**20


def total_bytes(root: Path = _ROOT) -> int:
    """The machine's memory, or the lowest limit of this process's control group and its parents."""
    return min([_machine_bytes(), *(limit for limit, _, _ in _limited_groups(root))])


def available_bytes(root: Path = _ROOT) -> int:
    """The memory that this process could allocate now, given what other processes use."""
    sizes = [_machine_bytes()]
    with suppress(OSError):
        meminfo = (root / "proc/meminfo").read_text()
        sizes += [1024 * int(size) for size in re.findall(r"MemAvailable:\s*(\d+)", meminfo)]
    for limit, folder, layout in _limited_groups(root):
        with suppress(OSError):
            cache = re.findall(layout.cache, (folder / "memory.stat").read_text(), re.MULTILINE)
            sizes.append(limit - int((folder / layout.usage).read_text()) + sum(map(int, cache)))
    return min(sizes)


def give_back() -> None:
    """glibc keeps freed memory for itself until it is asked to return it to the system."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _machine_bytes() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _limited_groups(root: Path) -> Iterator[tuple[int, Path, _Layout]]:
    try:
        memberships = (root / "proc/self/cgroup").read_text()
    except OSError:  # Not Linux.
        return
    for layout in _LAYOUTS:
        for path in map(Path, re.findall(layout.membership, memberships, re.MULTILINE)):
            # A container may see only its own group, at the top of the mount.
            for group in (path, *path.parents):
                folder = root / "sys/fs/cgroup" / layout.mount / group
                with suppress(OSError, ValueError):  # Absent, or "max".
                    if (limit := int((folder / layout.limit).read_text())) < _machine_bytes():
                        yield limit, folder, layout
