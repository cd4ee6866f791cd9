#!/usr/bin/env bash
# What a user would write for two freeze files: halve the packages that differ, and then one's releases.
# Usage: halve.sh GOOD.txt BAD.txt "RELEASES" UV_RUN_ARGUMENTS... It prints the package and its first bad release.
# RELEASES are the culprit's, from good to bad, which a user would look up on the way.
set -u
good=$1 bad=$2
read -ra releases <<<"$3"
shift 3
arguments=("$@")
mapfile -t changes < <(grep -vxFf "$good" "$bad")

is_good() {
  local pins
  pins=$(mktemp)
  { printf '%s\n' "$@"; cat "$good"; } | awk -F== 'NF && !seen[$1]++' >"$pins"
  uv run --quiet --no-project --with-requirements "$pins" "${arguments[@]}" &>/dev/null
}

is_good && ! is_good "${changes[@]}" || exit 1
low=0 high=${#changes[@]}
while ((high - low > 1)); do
  middle=$(((low + high) / 2))
  if is_good "${changes[@]:0:middle}"; then low=$middle; else high=$middle; fi
done
package=${changes[low]%%==*}

low=0 high=$((${#releases[@]} - 1))
while ((high - low > 1)); do
  middle=$(((low + high) / 2))
  if is_good "$package==${releases[middle]}"; then low=$middle; else high=$middle; fi
done
echo "$package ${releases[high]}"
