#!/usr/bin/env bash
# Runs match_grammar.py with the xgrammar that vLLM comes with.
# shellcheck source=e2e/servers/lib.sh
source "$(dirname "$0")/lib.sh"
env=$(python_env vllm)
exec "$env/bin/python" "$servers/match_grammar.py"
