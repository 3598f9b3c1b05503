#!/usr/bin/env bash
# Coverage-guided fuzzing of each parser, with libFuzzer on stable Rust. It needs a C++ compiler.
#   fuzz.sh SECONDS [PARSER...]
set -euo pipefail

# Cargo calls this script as the compiler of our own crate, so the dependencies need no second build.
if [[ ${RUSTC_WORKSPACE_WRAPPER:-} ]]; then
  exec "$@" -Copt-level=1 -Cdebug-assertions -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-{level=3,inline-8bit-counters,pc-table,trace-compares}
fi

cd "$(dirname "$0")/.."
seconds=$1
shift
(($#)) || set -- names streams manifests audit terraform suites
target=${CARGO_TARGET_DIR:-target}
RUSTC_WORKSPACE_WRAPPER=$PWD/scripts/fuzz.sh cargo build --locked --features fuzz --example fuzz
for parser; do
  mkdir -p "$target/fuzz/$parser"
  seeds=("tests/fuzz/$parser")
  [[ $parser == manifests ]] && seeds+=(examples)
  # An input that fails is saved among the seeds, where make test runs it from then on.
  DEOP_FUZZ_PARSER=$parser "$target/debug/examples/fuzz" -max_total_time="$seconds" -seed=1 -timeout=20 -max_len=4096 \
    -artifact_prefix="tests/fuzz/$parser/" "$target/fuzz/$parser" "${seeds[@]}" 2>&1 | grep -Ev '^(#[0-9]+\s+(NEW|REDUCE|pulse)|\s+NEW_FUNC|".*# Uses)'
done
