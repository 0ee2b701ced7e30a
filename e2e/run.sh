#!/usr/bin/env bash
# Installs the pinned tools and runs the end-to-end tests. Arguments go to `go test`, as in: e2e/run.sh -v -run Llama
# Needs Go and micromamba. If buildah is missing, it is installed with apt.
set -euo pipefail
cd "$(dirname "$0")/.."

TOOLS_DIR=$(e2e/install-tools.sh)
export TOOLS_DIR

(cd e2e/clients && PATH=$TOOLS_DIR/clients/bin:$PATH npm ci --ignore-scripts --no-audit --no-fund --loglevel=error)

if ! command -v buildah >/dev/null; then
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -qq --yes --no-install-recommends buildah
fi

# The tests build the binary and run scripts, which Go's test cache cannot see.
exec go test -tags e2e -count=1 -timeout=30m ./e2e/ "$@"
