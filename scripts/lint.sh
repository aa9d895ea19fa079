#!/usr/bin/env bash
# Runs every linter and reports all that failed, or rewrites the files in the house format.
# Usage, from the project's root: scripts/lint.sh VENV check|format
set -uo pipefail
bin=$1/bin
failed=()

# Usage: each 'PATTERN...' [XARGS_FLAG...] COMMAND...
# Gives the command the project's files that match, committed or not.
each() {
    local patterns file
    read -ra patterns <<<"$1"
    shift
    git ls-files -z --cached --others --exclude-standard -- "${patterns[@]}" |
        while IFS= read -rd '' file; do
            [[ ! -f $file ]] || printf '%s\0' "$file"
        done | xargs -0 --no-run-if-empty "$@"
}

step() {
    local name=$1
    shift
    echo "lint: $name"
    "$@" || failed+=("$name")
}

check_gofmt() {
    local changes
    changes=$(each '*.go' gofmt -d) && [[ -z $changes ]] && return
    echo "$changes"
    return 1
}

# It counts on stderr the warnings that it has left out, for each file.
check_tidy() {
    each '*.c' -n 4 -P "$(nproc)" clang-tidy-14 --quiet -p build/checked 2>&1 |
        sed -E '/^[0-9]+ warnings? generated\.$/d'
}

if [[ $2 == format ]]; then
    step clang-format each '*.c *.h *.java' clang-format-14 -i
    step "ruff check" "$bin/ruff" check --quiet --select I --fix
    step "ruff format" "$bin/ruff" format --quiet
    step gofmt each '*.go' gofmt -w
else
    step layers "$bin/python" scripts/check_layers.py src
    step clang-format each '*.c *.h *.java' clang-format-14 --dry-run -Werror
    step "ruff check" "$bin/ruff" check --quiet
    step "ruff format" "$bin/ruff" format --quiet --diff
    step mypy "$bin/mypy" --no-error-summary
    step shellcheck each '*.sh .ci/run' shellcheck
    step gofmt check_gofmt
    # Those folders are modules whose imports need fetching, so their own tests vet them.
    step "go vet" each '*.go :!tests/interop/drivers/go :!tests/interop/protobuf_go' -n 1 go vet
    step node each '*.js *.mjs *.cjs' -n 1 node --check
    step clang-tidy check_tidy
fi

if ((${#failed[@]} > 0)); then
    printf 'lint: %s failed\n' "${failed[@]}" >&2
    exit 1
fi
