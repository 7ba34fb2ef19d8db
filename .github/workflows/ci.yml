name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        node: [20, 24]
    # Debian, because Ubuntu's Chromium is a snap and its runner has a MySQL that conflicts with MariaDB.
    container:
      image: node:${{ matrix.node }}-bookworm
      options: --init
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache/vigil
          key: tools-${{ hashFiles('test/requirements*.txt', 'test/support/services/pom.xml', '.ci/query-engines') }}
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
