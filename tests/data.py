"""Where tests find tables and the peers' reference answers."""

import json
import os
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


def reference_path(relative):
    """A file under GINITREE_TEST_DATA. Without that variable the test is skipped."""
    root = os.environ.get("GINITREE_TEST_DATA")
    if not root:
        pytest.skip("set GINITREE_TEST_DATA to a folder that holds data/ and oracles/")
    return Path(root) / relative


def table_path(file):
    return EXAMPLES / file if (EXAMPLES / file).exists() else reference_path(f"data/{file}")


def manifest(name):
    datasets = json.loads(reference_path("data/manifest.json").read_text())["datasets"]
    return next(entry for entry in datasets if entry["name"] == name)


def oracle(name):
    return json.loads(reference_path(f"oracles/{name}.json").read_text())
