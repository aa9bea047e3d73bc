#!/usr/bin/env bash
# check.sh PREFIX: uses an installed weft as its users would, from outside the checkout.
set -euo pipefail
prefix=$1
examples=$(cd "$(dirname "$0")/../../examples" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$examples"/*.c "$work"
cd "$work"

fail() {
    echo "installed: $*" >&2
    exit 1
}

library=$(find "$prefix/lib" -name libweft.so.1)
libdir=$(dirname "$library")
export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$libdir/pkgconfig LD_LIBRARY_PATH=$libdir
flags() { pkg-config --define-variable=prefix="$prefix" "$@" weft; }

# The library is small, needs little, and shows only its own names.
strip -o stripped.so "$library"
(($(stat -c %s stripped.so) <= 3000000)) || fail "libweft is larger than 3 MB"
needed=$(objdump -p "$library" | awk '$1 == "NEEDED" && $2 !~ /^(lib(c|m|protobuf-c)\.|ld-linux)/ { print $2 }')
[[ -z $needed ]] || fail "libweft also needs $needed"
leaked=$({ nm -D --defined-only "$library" && nm -g --defined-only "$libdir/libweft.a" && nm -D --defined-only "$libdir/libweft-job.so.1"; } | awk 'NF == 3 && $3 !~ /^weft_/ { print $3 }')
[[ -z $leaked ]] || fail "libweft exports $leaked"

# shellcheck disable=SC2046 # the flags are words
for header in "$prefix"/include/weft/*.h; do
    echo "#include <weft/$(basename "$header")>" >header.c
    gcc -std=c11 -Wall -Wextra -Wpedantic -Werror -fsyntax-only $(flags --cflags) header.c
    g++ -std=c++17 -Wall -Wextra -Werror -fsyntax-only $(flags --cflags) -x c++ header.c
done

# shellcheck disable=SC2046
for example in *.c; do
    [[ $example == header.c ]] || gcc "$example" -o "${example%.c}" $(flags --cflags --libs weft-job)
done
# shellcheck disable=SC2046
gcc classify.c -o classify-static $(flags --cflags) "$libdir/libweft.a" $(flags --static --libs | sed 's/-lweft//')

model=$prefix/share/weft/models/fashion.onnx
data=/usr/share/datasets/fashion-mnist
weft train "$model" --loss cross-entropy --steps 20 --batch 32 --save trained.onnx \
    --input $data/t10k-images-idx3-ubyte.gz --target $data/t10k-labels-idx1-ubyte.gz
./classify trained.onnx
./classify-static trained.onnx
weft dot trained.onnx -o graph.svg
grep -q Conv graph.svg || fail "the picture shows no Conv"
xvfb-run -a weft-gui trained.onnx --screenshot window.png --run
[[ -s window.png ]] || fail "weft-gui took no screenshot"
echo "installed: all is well in $prefix"
