name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: lints, part: lints }
          - { name: memcheck, part: memcheck }
          - { name: host, part: "test host,cblas", toolchains: true }
          - { name: gpu, part: "test cuda,hip", toolchains: true }
          - { name: oneapi, part: "test sycl,mkl", toolchains: true }
          - { name: mpi, part: test mpi }
    steps:
      - uses: actions/checkout@v4
      - name: Make room for the vendors' toolchains
        if: matrix.toolchains
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/ghc
      # The tests hold this version's compile errors, and it is the oldest that is supported.
      - name: Install Rust
        run: rustup toolchain install 1.95.0 --profile minimal --component rustfmt,clippy && rustup default 1.95.0
      - name: Put the runner's conda on the path
        run: echo "$CONDA/condabin" >> "$GITHUB_PATH"
      - name: Cache the compiled dependencies
        uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.name }}
      - name: Cache the vendors' toolchains
        if: matrix.toolchains
        uses: actions/cache@v4
        with:
          path: ~/.cache/krylith/toolchains
          key: toolchains-${{ matrix.name }}-${{ hashFiles('xtask/src/toolchains.rs') }}
      - run: .ci/run ${{ matrix.part }}
