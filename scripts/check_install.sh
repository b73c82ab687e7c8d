#!/usr/bin/env bash
# Installs ginitree outside the checkout, from a built wheel and from a git URL (so from the last
# commit), and trains and predicts with each.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

check() {
    echo "== $1"
    "$1/bin/pip" install --quiet "$2"
    GINITREE_KERNEL_CACHE="$work/$1/kernels" "$python" "$repo/scripts/smoke.py" -- \
        "$1/bin/ginitree" serve --port 0 --data-dir "$1/data"
}

"$python" -m venv wheel
wheel/bin/pip wheel --quiet --no-deps --wheel-dir dist "$repo"
check wheel dist/ginitree-*.whl

"$python" -m venv git
check git "git+file://$repo"
