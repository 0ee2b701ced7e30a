#!/usr/bin/env bash
# Installs a small real model and serves it with llama.cpp. This is `serve.sh model`.
# shellcheck source=e2e/servers/lib.sh
source "$(dirname "$0")/lib.sh"
model=HuggingFaceTB/SmolLM2-135M-Instruct

make_gguf() { "$2/bin/python" "$servers/convert_model.py" "$model" "$1"; }

env=$(python_env model)
gguf=$(once gguf "$env $model $(cat "$servers/convert_model.py")" make_gguf "$env")
llama=$("$servers/../install-tools.sh" llama)/llama/bin/llama-server
exec "$env/bin/python" "$servers/run_model.py" --llama-server "$llama" --gguf "$gguf/model.gguf" --model-name "$model" "$@"
