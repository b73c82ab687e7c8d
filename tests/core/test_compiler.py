"""The cache must never serve kernels of another build, and bounds checks must catch bad indexes."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

from ginitree import kernels
from ginitree.kernels.compiler.jit import Sources, cache_folder, source_digest
from ginitree.kernels.grow import grow

SOURCES = Path(kernels.__file__).parent


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SOURCES, tmp_path / "kernels", ignore=shutil.ignore_patterns("*.pyc"))


def digest_after_changing(folder, changed, of=None):
    sources = Sources(folder)
    sources.texts[changed] += b"\n"
    return sources.digest(of)


def test_the_digest_changes_with_every_source_file_in_every_folder(copy):
    files = [folder / name for folder, _, names in copy.walk() for name in names]
    assert {"kernels", "split", "compiler"} <= {file.parent.name for file in files}
    original = Sources(copy).digest()
    assert original == source_digest()
    for file in files:
        assert digest_after_changing(copy, file) != original, file


@pytest.mark.slow
def test_a_files_digest_covers_all_that_it_imports():
    graph, sources = grimp.build_graph("ginitree", cache_dir=None), Sources(SOURCES)

    def file_of(module):
        return Path(importlib.util.find_spec(module).origin)

    for module in graph.find_descendants("ginitree.kernels"):
        original = sources.digest(file_of(module))
        for imported in map(file_of, graph.find_upstream_modules(module) | {module}):
            text = sources.texts[imported]
            sources.texts[imported] = text + b"\n"
            assert sources.digest(file_of(module)) != original, (module, imported)
            sources.texts[imported] = text


def test_a_change_leaves_the_kernels_that_do_not_import_it(copy):
    kept = copy / "grow.py"
    assert digest_after_changing(copy, copy / "shap.py", kept) == Sources(copy).digest(kept)


def test_numba_keeps_a_kernel_in_the_folder_that_its_digest_names():
    assert Path(grow.stats.cache_path) == cache_folder() / source_digest(SOURCES / "grow.py")


# Each array is the start of a longer one, so that going past its end is harmless without checks.
PAST_THE_END = """
import numpy as np
from ginitree.kernels.compiler import jit, simd
from ginitree.kernels.bags import draw_bags

@jit.entry
def load_vector(array, index):
    return simd.reduce_max(simd.load(array, index))

@jit.entry
def store_vector(array, index):
    simd.store(array, index, 1.0)

def count_row(array, index):
    rows = np.array([4 * index + 3], np.uint32)
    draw_bags(np.uint64(0), 0, 0, rows, 1, True, rows, array[None])

for kernel in (count_row, load_vector, store_vector):
    for length in (8, 7):
        try:
            kernel(np.zeros(8)[:length], 1)
            print("ran")
        except IndexError:
            print("caught")
"""


@pytest.mark.slow
def test_bounds_checks_catch_an_index_even_after_a_build_without_them(tmp_path):
    (script := tmp_path / "past_the_end.py").write_text(PAST_THE_END)

    def outcomes(checks):
        env = os.environ | {"GINITREE_KERNEL_CACHE": str(tmp_path), "NUMBA_BOUNDSCHECK": checks}
        return subprocess.check_output([sys.executable, script], env=env, text=True).split()

    assert outcomes("0") == ["ran", "ran"] * 3
    assert outcomes("1") == ["ran", "caught"] * 3
