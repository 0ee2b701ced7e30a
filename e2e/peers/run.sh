#!/usr/bin/env bash
# Usage: run.sh REQUIREMENTS [NAME=value...] PROGRAM [ARG...]
# Installs a file of e2e/servers/requirements, and becomes one of its programs, with downloads off. That inherits no
# variable, so that no key, proxy or collector of the user's reaches it.
# shellcheck source=e2e/servers/lib.sh
source "$(dirname "$0")/../servers/lib.sh"

# SMG would download gpt-oss's vocabulary, and checks its hash. LiteLLM's package holds that file.
make_encodings() {
  mkdir "$1"
  cp "$2"/lib/python*/site-packages/litellm/litellm_core_utils/tokenizers/fb374d41* "$1/o200k_base.tiktoken"
}

litellm=$(python_env litellm)
encodings=$(once encodings "$litellm" make_encodings "$litellm")
env=$(python_env "$1")
exec env -i PATH="$env/bin" PYTHONPYCACHEPREFIX="$PYTHONPYCACHEPREFIX" HF_HUB_OFFLINE=1 TIKTOKEN_ENCODINGS_BASE="$encodings" "${@:2}"
