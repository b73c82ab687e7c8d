"""Averaging, for each training row, the trees that did not fit it."""

from typing import NamedTuple, Self

import numpy as np

from ginitree.kernels.layout import Floats, Indexes, Records
from ginitree.kernels.predict import Packed
from ginitree.kernels.votes import add_votes, find_outputs
from ginitree.tree.predictor import Visits


class Ballots(NamedTuple):
    """Visits to the leaves of some trees, with what those leaves answer. It needs no tree."""

    ends: Indexes  # Where the visits of each tree end. Within a tree, rows ascend.
    rows: Indexes
    shares: Floats
    firsts: Indexes  # For each visit, where its leaf's outputs start.
    sizes: Indexes  # For each visit, how many outputs its leaf has.
    outputs: Records

    @classmethod
    def of(cls, packed: Packed, visits: Visits, tree: int = 0, ends: Indexes | None = None) -> Self:
        """Leaves are counted from the root of `tree`. With `ends`, they run on into later trees.

        `visits` must hold all the leaves that each of its rows reaches in a tree.
        """
        rows, leaves, shares = visits
        firsts, sizes = np.empty_like(leaves), np.empty_like(leaves)
        find_outputs(packed.steps[packed.roots[tree] :], leaves, firsts, sizes)
        ends = np.array([len(rows)], np.uint32) if ends is None else ends
        return cls(ends, rows, shares, firsts, sizes, packed.outputs)


class Votes:
    """With `halves`, a row's votes go to two sums in turn, so that half of them can be scored."""

    def __init__(self, rows: int, outputs: int, *, halves: bool = False) -> None:
        self.counts = np.zeros(rows, np.uint32)
        self._sums = np.zeros((rows, 1 + halves, outputs))  # Untouched zeros take no memory.

    def add(self, ballots: Ballots) -> None:
        add_votes(*ballots, self.counts, self._sums)

    @property
    def rows(self) -> np.ndarray:
        """The rows that have a vote."""
        return np.flatnonzero(self.counts)

    def means(self, rows: np.ndarray | slice = slice(None)) -> Floats:
        """NaN for a row with no vote. Shape (rows, outputs)."""
        counts, sums = self.counts[rows, None], np.einsum("ijk->ik", self._sums)[rows]
        return np.asarray(sums / np.where(counts, counts, np.nan))

    def means_of_half(self, rows: np.ndarray) -> Floats:
        return np.asarray(self._sums[rows, 0] / ((self.counts[rows, None] + 1) // 2))
