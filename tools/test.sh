#!/usr/bin/env bash
# test [--all] [PYTEST OPTIONS]: Lint, then test under sanitizers; --all adds real peers and newer libraries
source tools/lib/common.sh
source tools/lib/testing.sh

need_packages build lint test
selection="not full"
if [[ ${1:-} == --all ]]; then
    shift
    selection=""
    need_packages all
    need_node_modules
    conda_tools seaweedfs seaweedfs || say "seaweedfs cannot be had, so the tests against S3 will fail"
    conda_tools otel-tui otel-tui || say "otel-tui cannot be had, so the test against a real collector will fail"
fi

build check

# Every stage runs, so that one run reports all that is wrong.
failed=()
bash tools/lint.sh || failed+=(lint)
unit_tests || failed+=("unit tests")
integration_tests -m "$selection" "$@" || failed+=("integration tests")
if [[ -z $selection ]]; then
    bash tools/lib/test-newer-libraries.sh || failed+=("newer libraries")
fi

((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
say "All passed"
