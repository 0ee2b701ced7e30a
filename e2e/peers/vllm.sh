#!/usr/bin/env bash
# Usage: vllm.sh vllm [OPTION...], as e2e/servers/serve.sh. It starts the same vLLM, with gRPC and a pace.
# shellcheck source=e2e/servers/lib.sh
source "$(dirname "$0")/../servers/lib.sh"
env=$(python_env vllm)
"$servers/../peers/run.sh" forge python -V >/dev/null # installs the rest, so that no peer's start has to wait for that
smg=$(python_env smg)
models=$(models)
PYTHONPATH=$(echo "$smg"/lib/python*/site-packages) exec "$env/bin/python" "$servers/peers_vllm.py" --models "$models" "${@:2}"
