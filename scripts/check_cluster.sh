#!/usr/bin/env bash
# Runs tests/cluster, which start real PostgreSQL and SeaweedFS servers on loopback. Either program
# is installed first if it is absent: PostgreSQL from Debian, and SeaweedFS from conda-forge.
set -euo pipefail
cd "$(dirname "$0")/.."
bin=${BIN:-$PWD/.venv/bin}
seaweedfs=$bin/../seaweedfs

# Debian keeps the server's programs off the path.
find_programs() { PATH=$PATH:$seaweedfs/bin$(printf ':%s' /usr/lib/postgresql/*/bin); }
give_up() { echo "$1" >&2; exit 1; }

find_programs
if ! command -v initdb >/dev/null; then
    [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null \
        || give_up "Install PostgreSQL, and put its initdb on the path."
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes postgresql >/dev/null
    find_programs
fi
if ! command -v weed >/dev/null; then
    command -v micromamba >/dev/null \
        || give_up "Install SeaweedFS and put its weed on the path, or install micromamba."
    micromamba create --quiet --yes --prefix "$seaweedfs" --channel conda-forge seaweedfs
fi

exec "$bin/pytest" tests/cluster "$@"
