name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  all:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - name: Make room for the vendors' toolchains
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/ghc
      # The tests hold this version's compile errors, and it is the oldest that is supported.
      - name: Install Rust
        run: rustup toolchain install 1.95.0 --profile minimal --component rustfmt,clippy && rustup default 1.95.0
      - name: Put the runner's conda on the path
        run: echo "$CONDA/condabin" >> "$GITHUB_PATH"
      - run: .ci/run
