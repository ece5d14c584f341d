#!/bin/sh
# Builds check.wasm. On Debian it needs the packages clang, lld, wasi-libc and libclang-rt-dev-wasm32.
# With wasi-sdk, set WASI_CC to its bin/clang.
set -eu
cd "$(dirname "$0")"
${WASI_CC:-clang --target=wasm32-wasi --sysroot=/usr} -Os -Wall -Wextra check.c -o check.wasm
