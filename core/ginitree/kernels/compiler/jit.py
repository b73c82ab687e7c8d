"""The decorators that compile kernels, and the cache that keeps their machine code."""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name, set_option
from numba.core import caching
from numba.core.runtime import rtsys

from ginitree import kernels
from ginitree.kernels.compiler.linking import HelperCompiler

# Kernels allocate nothing, so they need no reference counting (`_nrt`), which would cost an atomic
# operation for every array passed. The numpy error model drops the check before each division.
_OPTIONS = {
    "nogil": True,
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_HELPER_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": HelperCompiler}

ENTRIES: list[Any] = []
_IMPORTS = re.compile(rb"^ *(?:from|import) [^(\n]*(?:\([^)]*)?", re.MULTILINE)


class Sources:
    """The source files under a folder, and hashes of all that decides their machine code.

    numba alone notices a change in a kernel's own file, but not in the files that it calls.
    """

    def __init__(self, folder: Path) -> None:
        self.texts = {file: file.read_bytes() for file in sorted(folder.rglob("*.py"))}

    def digest(self, file: Path | None = None) -> str:
        """Of one file with all that it imports, directly or not. By default, of every file."""
        files = sorted(self._reached_from(file)) if file else self.texts
        return _hash(b"".join(self.texts.get(each) or each.read_bytes() for each in files))

    def _reached_from(self, file: Path) -> set[Path]:
        """Any word of an import counts as a file's name, which can only add files."""
        reached, waiting = {file}, [file]
        for each in waiting:
            imports = _IMPORTS.findall(self.texts.get(each) or each.read_bytes())
            words = set(re.findall(r"\w+", b" ".join(imports).decode())) | {"__init__"}
            found = {other for other in self.texts if other.stem in words} - reached
            reached |= found
            waiting += found
        return reached


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@cache
def source_digest(file: Path | None = None) -> str:
    return _sources().digest(file)


@cache
def _sources() -> Sources:
    return Sources(Path(kernels.__file__).parent)


@cache
def cache_folder() -> Path:
    """Where machine code from this compiler, for this processor, is kept."""
    config = numba.config
    processor = config.CPU_NAME or get_host_cpu_name() + get_host_cpu_features().flatten()
    build = (numba.__version__, sys.version, processor, config.BOUNDSCHECK, config.DISABLE_JIT)
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    root = Path(os.environ.get("GINITREE_KERNEL_CACHE") or Path(user_cache, "ginitree"))
    return root / _hash(repr(build).encode())


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """Finds a kernel's files in `cache_folder`. numba's own locator refuses a read-only folder."""

    @classmethod
    def from_function(cls, function: Callable[..., Any], source: str) -> _Locator:
        return cls(function, source)

    def get_source_stamp(self) -> str:
        return source_digest(Path(self._py_file))

    def get_cache_path(self) -> str:
        return str(cache_folder() / self.get_source_stamp())


class _CacheFiles(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A kernel that cannot be read is compiled, and one that cannot be saved stays in memory."""

    _impl_class = _CacheFiles

    def _guard_against_spurious_io_errors(self) -> AbstractContextManager[None]:
        return suppress(OSError)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import all of its compiler, which takes as long as loading the kernels.
        rtsys.initialize(context)
        found = None
        with self._guard_against_spurious_io_errors():
            found = self._load_overload(signature, context)
        if found is None:
            _keep_loops_rolled()
        return found


@cache
def _keep_loops_rolled() -> None:
    """Most nodes hold a few rows, so unrolling their loops would only double the compile time.

    The option holds for the whole process, so it is set only once a kernel must be compiled.
    """
    set_option("", "-unroll-runtime=false")


def entry[Function: Callable[..., Any]](function: Function, *, nogil: bool = True) -> Function:
    """A kernel that Python calls. It is cached on disk, with everything that it calls."""
    kernel = numba.njit(**_OPTIONS | {"nogil": nogil})(function)
    kernel._cache = _Cache(function)
    ENTRIES.append(kernel)
    return cast(Function, kernel)


def entry_with_gil[Function: Callable[..., Any]](function: Function) -> Function:
    """An entry that keeps the GIL, because taking it back would last longer than the kernel."""
    return entry(function, nogil=False)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that LLVM inlines into its callers, so that passing many arrays costs nothing."""
    compiler = numba.njit(forceinline=True, **_HELPER_OPTIONS)
    return cast(Function, compiler(function))


def spliced[Function: Callable[..., Any]](function: Function) -> Function:
    """A large helper with one caller, which numba pastes into that caller before compiling.

    LLVM takes several times as long over the grow kernel if it must inline these itself.
    """
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def called[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that stays a real call, because it is too large to copy into each caller."""
    return cast(Function, numba.njit(**_HELPER_OPTIONS)(function))
