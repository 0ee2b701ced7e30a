#!/usr/bin/env bash
# Installs and starts a real server with a scripted engine. README.md describes the options and the output.
# shellcheck source=e2e/servers/lib.sh
source "$(dirname "$0")/lib.sh"
server=${1:-}
[ "$server" != model ] || exec "$servers/model.sh" "${@:2}"
if [ ! -f "$servers/serve_$server.py" ]; then
  echo "usage: $0 vllm|sglang|model [--help] [OPTION...]" >&2
  exit 2
fi
env=$(python_env "$server")
models=$(models)
exec "$env/bin/python" "$servers/serve_$server.py" --models "$models" "${@:2}"
