"""The one way that kernels are compiled, and where the machine code is kept."""

import atexit
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

from ginitree.kernels.codegen import KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so numba's reference counting, an atomic operation for every array
# passed, can go. The numpy error model drops the check before each division.
_OPTIONS = {
    "nogil": True,
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": KernelCompiler,
}

ENTRIES: list[Any] = []

# `range`, for an innermost loop in which no turn touches memory that another turn writes.
# Only these loops are vectorised. They run on one thread.
each = cast(type[range], numba.prange)


@cache
def cache_folder() -> Path:
    """A writable folder named after all kernel sources, and all else that numba's files suit.

    numba notices a change only in a kernel's own file, not in those that it calls.
    """
    here = Path(__file__).parent
    processor = numba.config.CPU_NAME or get_host_cpu_name() + get_host_cpu_features().flatten()
    digest = hashlib.sha256(f"{numba.__version__} {sys.version} {processor} {here}".encode())
    for source in sorted(here.glob("*.py")):
        digest.update(source.read_bytes())
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    root = Path(os.environ.get("GINITREE_KERNEL_CACHE") or Path(user_cache, "ginitree"))
    folder = root / digest.hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        # numba will not even read a folder that it cannot write to. The copy never gets a
        # guessable name, because whoever can write to it can run code here.
        private = Path(tempfile.mkdtemp(prefix="ginitree-"))
        atexit.register(shutil.rmtree, private, ignore_errors=True)
        for cached in folder.rglob("*"):
            if cached.is_file():
                copy = private / cached.relative_to(folder)
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(cached, copy)
        return private
    return folder


def entry(function: Function, *, nogil: bool = True) -> Function:
    """A kernel that Python calls. It is cached on disk, with everything that it calls."""
    # numba reads the setting as it decorates, so other libraries keep their own.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder())
    try:
        ENTRIES.append(numba.njit(cache=True, **_OPTIONS | {"nogil": nogil})(function))
    finally:
        numba.config.CACHE_DIR = previous
    return cast(Function, ENTRIES[-1])


def brief(function: Function) -> Function:
    """An entry that keeps the GIL, as getting it back would take far longer than the kernel."""
    return entry(function, nogil=False)


def inlined(function: Function) -> Function:
    """A step of a kernel, merged into its callers so that passing many arrays costs nothing."""
    compiler = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    return cast(Function, compiler(function))


def spliced(function: Function) -> Function:
    """A step with one caller and much below it, pasted into that caller before compiling.

    numba optimises each function together with all that it calls, so every layer costs seconds.
    """
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def called(function: Function) -> Function:
    """A step too large to be compiled again inside each of its callers."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))
