#!/usr/bin/env bash
# Checks the Python of this folder with pinned versions of ruff and mypy.
# shellcheck source=e2e/servers/lib.sh
source "$(dirname "$0")/lib.sh"
env=$(python_env lint)
cd "$servers"
"$env/bin/ruff" check --no-cache .
"$env/bin/ruff" format --no-cache --check .
"$env/bin/mypy" --cache-dir "$env/cache" .
