"""`python -m benchmarks [suite ...]` prints each suite's tables as Markdown."""

import importlib
import sys

import pytest

from ginitree.warmup import warm_up

SUITES = ("training", "options", "accuracy", "explaining", "serving", "files")

if unknown := set(sys.argv[1:]) - set(SUITES):
    sys.exit(f"There is no suite {unknown.pop()!r}. Choose from {', '.join(SUITES)}.")
warm_up()
for name in sys.argv[1:] or SUITES:
    for table in importlib.import_module(f"benchmarks.{name}").TABLES:
        print(f"\n### {table.__doc__}\n")
        try:
            for index, row in enumerate(table()):
                print("|", " | ".join(map(str, row)), "|", flush=True)
                if index == 0:
                    print("|" + "---|" * len(row))
        except pytest.skip.Exception as reason:
            print(f"\nThe rest is left out: {reason}")
