name: kind
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  demo:
    # The runner comes with Docker, kubectl, Helm and Go.
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        engine: [argo, kfp]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: |
          GOBIN="$RUNNER_TEMP/bin" go install sigs.k8s.io/kind@v0.30.0
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - run: make kind-test
        env:
          ENGINE: ${{ matrix.engine }}
          MLFLOW_DISABLE_TELEMETRY: "true"
          # The CUDA build of torch would fill the runner's disk.
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
