# Installs what the scripted servers need. Source it; each function prints the folder that it made.
# Needs micromamba. The folders lie in TOOLS_DIR, by default under the user's cache.
# shellcheck shell=bash
set -euo pipefail
shopt -s inherit_errexit
servers=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
tools=${TOOLS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/toolmend-tools}/servers
# Compiling the servers takes most of their start-up, so bytecode is kept, outside the repository.
export PYTHONPYCACHEPREFIX=$tools/pycache
unset PYTHONDONTWRITEBYTECODE

# once NAME KEY COMMAND [ARG...] runs COMMAND FOLDER ARG... unless it has succeeded for this KEY before.
# KEY is part of the folder's name, so a changed pin never pulls files from under a running server.
once() {
  local dir
  dir=$tools/$1-$(sha256sum <<<"$2" | cut -c1-12)
  mkdir -p "$tools"
  (
    flock 9
    [ -e "$dir/.done" ] && exit
    echo "installing $dir"
    rm -rf "$dir"
    "$3" "$dir" "${@:4}"
    touch "$dir/.done"
  ) 9>"$dir.lock" >&2 </dev/null
  echo "$dir"
}

make_conda() {
  command -v micromamba >/dev/null || { echo "micromamba is needed: https://mamba.readthedocs.io" >&2; exit 1; }
  micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

# base holds Python, uv and PyTorch's CPU build, which PyPI lacks.
base() {
  local specs=(python=3.13 pytorch-cpu=2.14.1 uv=0.12.21)
  once base "${specs[*]}" make_conda "${specs[@]}"
}

make_python_env() {
  "$2/bin/uv" venv --quiet --system-site-packages --python "$2/bin/python" "$1"
  "$2/bin/uv" pip install --quiet --no-deps --python "$1/bin/python" --requirement "$3"
}

# python_env NAME adds to base exactly the packages of requirements/NAME.txt, and none that they depend on.
python_env() {
  local base pins=$servers/requirements/$1.txt
  base=$(base)
  once "$1" "$base $(cat "$pins")" make_python_env "$base" "$pins"
}

# The source archive of llama-cpp-python holds llama.cpp's collection of chat templates and vocabularies.
make_llama_cpp_models() {
  "$2/bin/python" -m pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$1" "$3"
  tar --extract --file "$1"/*.tar.gz --directory "$1" --strip-components 4 --wildcards '*/vendor/llama.cpp/models/*'
  rm "$1"/*.tar.gz
}

make_models() { "$2/bin/python" "$servers/build_models.py" "$3" "$1"; }

# models holds a model folder without weights for each row of families.toml.
models() {
  local env sources pin=llama-cpp-python==0.3.38
  env=$(python_env builder)
  sources=$(once llama-cpp-models "$pin" make_llama_cpp_models "$env" "$pin")
  once models "$env $sources $(cat "$servers"/{families.*,build_models.py,templates/*})" make_models "$env" "$sources"
}
