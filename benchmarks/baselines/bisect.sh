#!/usr/bin/env bash
# What a user would write instead of `onnx-matrix bisect`: halve a list of one package's releases.
# Usage: bisect.sh PACKAGE "GOOD ... BAD" UV_RUN_ARGUMENTS... It prints the first bad release and its runs.
set -u
package=$1
read -ra releases <<<"$2"
shift 2
arguments=("$@")

runs=0
is_good() {
  ((++runs))
  uv run --quiet --no-project --with "$package==${releases[$1]}" "${arguments[@]}" &>/dev/null
}

low=0 high=$((${#releases[@]} - 1))
is_good "$low" && ! is_good "$high" || exit 1
while ((high - low > 1)); do
  middle=$(((low + high) / 2))
  if is_good "$middle"; then low=$middle; else high=$middle; fi
done
echo "${releases[high]}" "$runs"
