#!/usr/bin/env bash
# Searches all interleavings of bench.pml with Spin, and sees that two broken variants are caught.
set -euo pipefail
model=$(realpath "$(dirname "$0")/bench.pml")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

# count_errors [FLAG]
count_errors() {
    spin "$@" -a "$model" >/dev/null
    cc -O0 -w -DSAFETY -DMEMLIM=1024 -o pan pan.c
    ./pan -m100000 >report
    if grep -q 'too small\|MEMLIM' report; then return 1; fi
    sed -n 's/.*errors: //p' report
}

[[ $(count_errors) == 0 ]] || { cat report && exit 1; }
echo "no lost call in $(awk '/states, stored/ { print $1 }' report) states"
for fault in NO_SECOND_LOOK NO_COMPARISON; do
    [[ $(count_errors -D$fault) == 1 ]] || { echo "the model does not notice $fault" && exit 1; }
done
