#!/bin/sh
# Builds check.wasm, with QuickJS inside. It needs Node.js 26 or later.
set -eu
cd "$(dirname "$0")"
npm install --no-audit --no-fund
for package in filesystem io clocks; do
  cp -R "node_modules/@bytecodealliance/jco/lib/wit/builtin/0.2.12/wasi-$package" wit/deps/
done
npx jco componentize check.js --wit wit --backend quickjs --backend-qjs-disable-async --out check.wasm
