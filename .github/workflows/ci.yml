name: CI
on: [push, pull_request]
jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 90
    steps:
      - run: apt-get update -qq && apt-get install -y -qq git ca-certificates zstd
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache
          key: build-${{ github.sha }}
          restore-keys: build-
      - run: git config --global --add safe.directory "$PWD" && .ci/run
