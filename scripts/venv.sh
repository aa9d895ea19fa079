#!/usr/bin/env bash
# Makes a Python environment hold the given requirements, and is silent if it does already.
# Usage: scripts/venv.sh FOLDER REQUIREMENTS_FILE...
set -euo pipefail
venv=$1
shift

# Prints a file's pins, with those of the files that it names by "-r".
pins() {
    local folder first rest
    folder=$(dirname "$1")
    while read -r first rest; do
        case $first in
        '' | '#'*) ;;
        -r) pins "$folder/$rest" ;;
        *) echo "$first" ;;
        esac
    done <"$1"
}

if [[ ! -x $venv/bin/pip ]]; then
    "$(dirname "$0")/install.sh" python
    echo "Making a Python environment in $venv"
    # The system's Python is the one that python3-venv belongs to, whatever is first on the PATH.
    PATH=/usr/bin:$PATH python3 -m venv "$venv"
fi

installed=$venv/installed-pins.txt
touch "$installed"
wanted=$(for file in "$@"; do pins "$file"; done | sort -u)
mapfile -t missing < <(grep -vxFf "$installed" <<<"$wanted")
((${#missing[@]} > 0)) || exit 0

echo "Installing Python packages into $venv: ${missing[*]}"
"$venv/bin/pip" install --quiet --disable-pip-version-check "${missing[@]}"
# A pin replaces any other of the same package.
{ printf '%s\n' "${missing[@]}" && cat "$installed"; } | awk -F== '!seen[$1]++' >"$installed.new"
mv "$installed.new" "$installed"
