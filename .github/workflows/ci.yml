name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  check:
    name: ${{ matrix.target }}
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test-code, test-packaging]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: mamba-org/setup-micromamba@v2
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.target }}
      - uses: actions/cache@v4
        with:
          path: ~/.cache/deop
          key: tools-${{ hashFiles('scripts/tools.sh') }}
      - name: Allow the user namespaces in which some tests run
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run ${{ matrix.target }}
        env:
          # The runner's ChromeDriver is the one for its Chrome, and Ubuntu has Chromium only as a snap.
          DEOP_BROWSER: google-chrome
  test-cluster:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        # The test builds the last release too.
        with: {persist-credentials: false, fetch-depth: 0}
      - uses: mamba-org/setup-micromamba@v2
      - uses: Swatinem/rust-cache@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/deop
          key: tools-${{ hashFiles('scripts/tools.sh') }}
      - uses: helm/kind-action@v1
        with: {cluster_name: kind}
      - name: Allow buildah's user namespaces, and install socat
        run: |
          sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update -qq && sudo apt-get install -y -qq socat
      - run: KUBECONFIG=$HOME/.kube/config make test-cluster
