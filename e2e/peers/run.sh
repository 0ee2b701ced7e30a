#!/usr/bin/env bash
# Usage: run.sh REQUIREMENTS [NAME=value...] PROGRAM [ARG...]
# Installs a file of e2e/servers/requirements, and becomes one of its programs. That inherits no variable, so that no
# key, proxy or collector of the user's reaches it.
# shellcheck source=e2e/servers/lib.sh
source "$(dirname "$0")/../servers/lib.sh"
env=$(python_env "$1")
exec env -i PATH="$env/bin" PYTHONPYCACHEPREFIX="$PYTHONPYCACHEPREFIX" "${@:2}"
