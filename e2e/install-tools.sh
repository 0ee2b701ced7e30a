#!/usr/bin/env bash
# Installs the pinned programs that the end-to-end tests and the linter need, and prints their folder.
# Arguments name the environments to install; by default all.
# Needs micromamba and Go. The folder is TOOLS_DIR, by default under the user's cache.
set -euo pipefail
wanted=$*
tools=${TOOLS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/toolmend-tools}

command -v micromamba >/dev/null || { echo "micromamba is needed: https://mamba.readthedocs.io" >&2; exit 1; }

wants() { [[ -z $wanted || " $wanted " == *" $1 "* ]]; }

# conda NAME SPEC... creates one environment, again only when its specs have changed.
conda() {
  wants "$1" || return 0
  local dir=$tools/$1; shift
  [ "$(cat "$dir/.specs" 2>/dev/null)" = "$*" ] && return
  rm -rf "$dir"
  micromamba create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge "$@" >&2
  echo "$*" >"$dir/.specs"
}

conda llama 'llama.cpp=9222=cpu*'
conda clients python=3.12 openai=2.29.0 anthropic=1.4.0 nodejs=26.10.0
conda cluster kubernetes-helm=4.2.0 kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16
conda monitoring prometheus=2.34.0
conda store valkey-server=9.1.0
conda lint golangci-lint=2.12.2
if wants collector; then
  go build -C "$(dirname "$0")/collector" -ldflags=-s -o "$(realpath -m "$tools")/collector/bin/" .
fi
echo "$tools"
