#!/usr/bin/env bash
# Installs the pinned coding agents, LiteLLM and vLLM, and runs their tests in a network that has only loopback.
# Arguments go to `go test`, as in: e2e/agents.sh -v -run Agents/codex
# Needs Go, git, micromamba, and Linux on x86-64 with user namespaces.
# shellcheck source=e2e/servers/lib.sh
source "$(dirname "$0")/servers/lib.sh"
cd "$servers/../.."

# make_agents takes the makers' packages of the programs themselves, which need no install script.
make_agents() {
  local dir=$1 modules=../agents/node_modules
  make_conda "$dir" "${helpers[@]}"
  npm install --prefix "$dir/agents" --omit=optional --ignore-scripts --no-audit --no-fund --loglevel=error "${agents[@]}"
  ln -s "$modules"/{@anthropic-ai/claude-code-linux-x64/claude,opencode-linux-x64/bin/opencode,.bin/qwen} "$dir/bin"
  ln -s "$modules/@openai/codex/vendor/x86_64-unknown-linux-musl/bin/codex" "$dir/bin"
}

# Without ripgrep, opencode would download it.
helpers=(bubblewrap=0.11.1 ripgrep=15.2.0)
agents=(
  @anthropic-ai/claude-code-linux-x64@2.1.358
  @openai/codex@0.177.3-linux-x64
  opencode-linux-x64@1.19.5
  @qwen-code/qwen-code@0.24.4
)
TOOLS_DIR=$(e2e/install-tools.sh clients)
AGENTS_DIR=$(PATH=$TOOLS_DIR/clients/bin:$PATH once agents "${helpers[*]} ${agents[*]}" make_agents)
LITELLM_DIR=$(python_env litellm)
export TOOLS_DIR AGENTS_DIR LITELLM_DIR

# The tests can download nothing.
{ python_env vllm && models; } >/dev/null
go mod download

exec go test -tags e2e,agents -count=1 -timeout=20m -run '^Test(Agents|LiteLLM)$' \
  -exec "'$AGENTS_DIR/bin/bwrap' --dev-bind / / --unshare-net --die-with-parent" ./e2e/ "$@"
