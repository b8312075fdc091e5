#!/usr/bin/env bash
# Everything that needs a real card, from a checkout, with nothing installed but the dependencies.
# Usage: bench/card_round.sh [FOLDER FOR THE LOGS]. Every step runs; the status is 1 if any failed.
# For a machine that is offline, WHEELS names a folder of wheels that it lacks, such as the viewer's.
set -uo pipefail
logs=$(realpath -m "${1:-$(mktemp -d)}")
mkdir -p "$logs"
cd "$(dirname "$0")/.." || exit
python=${PYTHON:-python3}
export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH} GPULIFE_CACHE_DIR=$logs/cache

summary="" status=0
step() {
  local name=$1 seconds=$2 started=$SECONDS outcome=passed
  shift 2
  timeout -s INT -k 5 "$seconds" "$@" >"$logs/$name.log" 2>&1 || {
    case $name:$? in
      *:124 | *:137) outcome="TIMED OUT" ;;
      bench:3 | features:3) outcome="right cells, but a target MISSED" ;;
      *) outcome=FAILED ;;
    esac
    status=1
  }
  if [ "$name" = view ] && grep -q '^Skipped view' "$logs/$name.log"; then outcome="skipped (see view.log)"; fi
  echo "== $name"
  tail -n 40 "$logs/$name.log"
  summary+="$name: $outcome in $((SECONDS - started)) s"$'\n'
}

if [ -n "${WHEELS:-}" ]; then
  site=$(mktemp -d)
  trap 'rm -rf "$site"' EXIT
  step wheels 15 "$python" -m pip install -q --no-index --no-deps --target "$site" "$WHEELS"/*.whl
  PYTHONPATH+=:$site
fi

# Without a card the GPU tests would skip, and look like a pass.
"$python" -c 'from gpulife.engines.cuda.cupy_device import open_card; print(open_card(0).card)' 2>&1 | tail -n 1 || exit 1

# Each worker has a CUDA context, and some tests take over a GiB.
workers=$("$python" -c 'from gpulife.engines.cuda.cupy_device import open_card; print(min(8, max(1, open_card(0).free_bytes() >> 31)))')

# The limits add up to under ten minutes.
step doctor 40 "$python" -m gpulife doctor
# Those two files have no test for a card, and cannot be collected without Pillow.
step tests 115 "$python" -m pytest -q -m gpu -n "$workers" --ignore tests/viewer/test_window.py --ignore tests/viewer/test_pictures.py
# Some virtual machines have the sanitizer but do not let it attach.
if timeout 20 compute-sanitizer "$python" -c 'import cupy; cupy.cuda.Memory(8)' >"$logs/sanitizer-probe.log" 2>&1; then
  for tool in memcheck initcheck racecheck; do
    step "$tool" 35 compute-sanitizer --tool "$tool" --error-exitcode 1 \
      "$python" -m pytest -q -m gpu tests/test_{engines,rendering}.py tests/plane tests/analysis/test_soups.py tests/huge/test_in_place.py \
      -k '(dead_edge or short_height or ghost or between_steps or lone_glider) and (4x8 or 2x16 or tiles) or moves_house or (history_does and 8-8) or (two_phases and 4x8)'
  done
else
  summary+=$'compute-sanitizer: skipped, it is missing or cannot attach (see sanitizer-probe.log)\n'
fi
step shapes 35 "$python" -m bench.shapes
# On SIGINT it still reports the heats that it has finished.
step bench 105 "$python" -m bench --hardware gpu --only size single rule edges chores --output "$logs"
step features 75 "$python" -m bench --hardware gpu --only in-place analysis plane --output "$logs/features"
step view 30 "$python" -m bench --hardware gpu --only view --output "$logs/view"

printf '\n%sLogs are in %s\n' "$summary" "$logs"
exit $status
