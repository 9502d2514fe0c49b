#!/usr/bin/env bash
# Makes this account's shells load environment.sh. `ray submit` has no other way to pass a script its settings.
set -euo pipefail

line="source $(printf %q "$(cd "$(dirname "$0")" && pwd)/environment.sh")"
touch ~/.bashrc
if ! grep --quiet --line-regexp --fixed-strings "$line" ~/.bashrc; then
    # First, because most such files return early for `ssh HOST COMMAND`. Last too, to come after conda and its like.
    before=$(cat ~/.bashrc)
    printf '%s\n' "$line" "$before" "$line" >~/.bashrc
fi
