# shellcheck shell=bash
# Sourced by the other scripts: moves to the project's root and puts the development tools on PATH.
# The tools live in a per-user folder, so that every checkout shares them.
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
export CLSCOPE_DEV="${CLSCOPE_DEV:-${XDG_CACHE_HOME:-$HOME/.cache}/clscope-dev}"
export PATH="$CLSCOPE_DEV/venv/bin:$PWD/node_modules/.bin:$PATH"
