#!/usr/bin/env bash
# Rewrites the tables of docs/faults.md and README.md, and the lists of known failures.
# Arguments go to each sweep: `--modes auto` takes less than half the time.
set -euo pipefail
cd "$(dirname "$0")/.."

for server in vllm sglang llamacpp; do
  e2e/sweep.sh "$server" --docs --known "e2e/sweep/known/$server.txt" --update "$@"
done
go test ./internal/standin -run FaultTable -update
