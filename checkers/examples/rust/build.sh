#!/bin/sh
# Builds check.wasm. It needs `rustup target add wasm32-wasip2`.
set -eu
cd "$(dirname "$0")"
# Panic messages hold the paths of source files, and a published checker should not name your home directory.
CARGO_ENCODED_RUSTFLAGS="--remap-path-prefix=$HOME=~" cargo build --release --target wasm32-wasip2
cp "${CARGO_TARGET_DIR:-target}/wasm32-wasip2/release/check.wasm" .
