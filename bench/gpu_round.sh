#!/usr/bin/env bash
# Run a part of all that needs a real GPU, from a checkout. `--help` explains it; PYTHON names the interpreter.
root=$(realpath "$(dirname "$0")/..")
PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} exec "${PYTHON:-python3}" -P -m bench.round "$@"
