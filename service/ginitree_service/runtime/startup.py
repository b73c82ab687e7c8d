"""What the API and the worker both do before they take work."""

import gc
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from ginitree_service.runtime.locks import locked
from ginitree_service.runtime.settings import Settings

log = logging.getLogger(__name__)

# What x86-64-v3 adds to x86-64, as LLVM spells it.
_X86_64_V3 = (
    "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"
)


@contextmanager
def loading() -> Iterator[None]:
    """Objects made at startup live for ever, so this hides them from the garbage collector."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def choose_processor(settings: Settings) -> None:
    """Must come before numba is imported. Any other processor gets kernels of its own."""
    if not settings.portable_kernels:
        return
    from llvmlite.binding import get_host_cpu_features

    features = get_host_cpu_features()
    if all(features.get(name) for name in _X86_64_V3.split()):
        os.environ.update(NUMBA_CPU_NAME="x86-64-v3", NUMBA_CPU_FEATURES="")


def load_kernels(settings: Settings) -> None:
    """Loads every kernel. At a first start two processes compile, and any others wait."""
    from ginitree.warmup import is_cached, warm_up_without_growing

    def compile_the_rest() -> None:
        with locked(settings, "other-kernels"):
            warm_up_without_growing()

    if not is_cached():
        gc.enable()  # The compiler does make garbage.
    with locked(settings, "kernels", meanwhile=compile_the_rest):
        if not is_cached():
            log.info("Compiling the kernels. This takes a minute or two, and happens only once.")
            warm_up()
            if not is_cached():
                log.warning(
                    "The kernels could not be saved, so each start compiles them again. "
                    "Set GINITREE_KERNEL_CACHE to a writable folder."
                )
            return
    warm_up()


def warm_up() -> None:
    from ginitree import warmup
    from ginitree_service import tables

    tables.warm_up()
    warmup.warm_up()
