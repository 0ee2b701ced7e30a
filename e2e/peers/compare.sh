#!/usr/bin/env bash
# Prints the table of docs/peers.md. Everything runs in a network that has only loopback.
# Needs Go, micromamba, and Linux on x86-64 with user namespaces.
# shellcheck source=e2e/servers/lib.sh
source "$(dirname "$0")/../servers/lib.sh"
cd "$servers/../.."

# Those for which SMG's choice of a parser was checked.
families=qwen3,qwen3_coder,deepseek_v3,deepseek_v31,deepseek_v32,deepseek_v4,deepseek_v41,glm45,glm47,poolside_v1,kimi_k2
families+=,kimi_k3,gemma4,minimax_m2,minimax_m3,gpt_oss,seed_oss,inkling,mistral,llama3_json,pythonic

e2e/peers/vllm.sh vllm --help >/dev/null # installs it and the peers
go mod download
bubblewrap=bubblewrap=0.11.1
offline=("$(once bubblewrap $bubblewrap make_conda $bubblewrap)/bin/bwrap" --dev-bind / / --unshare-net --die-with-parent)

# The sweep exits 1 if toolmend fails a case, which the table shows.
{ "${offline[@]}" e2e/sweep.sh vllm --peers --modes auto --cuts 5 --families "$families" || [ $? -eq 1 ]; } | grep '^|'
"${offline[@]}" go run ./e2e/bench -peers | tail -n +3
