#!/usr/bin/env bash
# Generates a client from openapi/openapi.json with openapi-python-client, and has it train and
# predict. The generator pins another typer than ours, so it gets a scratch environment.
set -euo pipefail
cd "$(dirname "$0")/.."
bin=${BIN:-$PWD/.venv/bin}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$bin/python" -m venv "$scratch/venv"
"$scratch/venv/bin/pip" install --quiet --disable-pip-version-check openapi-python-client==0.29.1

# The generator formats its output with the ruff that it finds on the path.
PATH=$scratch/venv/bin:$PATH openapi-python-client generate --fail-on-warning --meta none \
    --path openapi/openapi.json --config tests/generated/generator.yaml \
    --output-path "$scratch/generated"

GENERATED_CLIENT=$scratch "$bin/pytest" tests/generated/check_client.py "$@"
