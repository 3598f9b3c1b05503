#!/usr/bin/env bash
# Runs the demo, and then two teams' scenarios side by side, all through one real Argo CD, which is costly to start.
# Each scenario is printed as it begins.
set -euo pipefail

# shellcheck source=scripts/demo-argocd.sh
source scripts/demo-argocd.sh

# The second team has an Application, a repository, an emulator and an operator of its own.
second_team() {
  app=second repository=$work/second EMULATOR=http://127.0.0.1:8086 pids=()
  DEOP_ENDPOINT="$EMULATOR/{host}"
  trap 'kill "${pids[@]}"' EXIT
  in_background "emulator-$app" "$DEOP" emulate --listen "${EMULATOR#http://}"
  make_repository
  await google emulator/settings
  start_operator
  # shellcheck source=tests/argo-cd/waves.sh
  source tests/argo-cd/waves.sh
  # shellcheck source=tests/argo-cd/renames.sh
  source tests/argo-cd/renames.sh
}
second_team 3>&- &
second=$!
pids+=("$second")

# shellcheck source=tests/argo-cd/waves.sh
source tests/argo-cd/waves.sh
# shellcheck source=tests/argo-cd/failures.sh
source tests/argo-cd/failures.sh

wait "$second"
echo "All scenarios passed."
