#!/usr/bin/env bash
# Plays model text through a real server, alone and behind toolmend, and judges what a client gets.
# Usage: e2e/sweep.sh vllm|sglang|llamacpp [FLAG...] [CASES.jsonl...]; --help lists the flags.
#        e2e/sweep.sh first-token measures what each recipe adds to the time to the first token.
# Needs Go and micromamba, and for llamacpp a C compiler.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

go build -C "$root" -o "$work/sweep" ./e2e/sweep
TMPDIR=$work "$work/sweep" --root "$root" "$@"
