#!/bin/sh
# Runs the programs beside this script on a GPU: sh on-gpu.sh PATH_OF_WARPCALL
warpcall=$(realpath "${1:?give the path of warpcall or of xtask}") || exit 2
programs=$(dirname "$(realpath "$0")")
scratch=$(mktemp -d) || exit 2
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" && mkdir testdata || exit 2
failed=0

# check NAME EXIT_CODE OUTPUT [OPTION...]
check() {
  name=$1 code=$2 expected=$3
  shift 3
  printed=$("$warpcall" run "$programs/$name.ptx" --device cuda --timeout 60 "$@")
  got=$?
  if [ "$got" = "$code" ] && [ "$printed" = "$expected" ]; then
    echo "pass $name"
  else
    printf 'FAIL %s, with exit code %s\n%s\n' "$name" "$got" "$printed"
    failed=1
  fi
}

