#!/usr/bin/env bash
# Builds a model folder without weights for each family, and prints their parent.
# shellcheck source=e2e/servers/lib.sh
source "$(dirname "$0")/lib.sh"
models
