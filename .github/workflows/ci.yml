name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        node: [20, 24]
    env:
      MILLRACE_SERVICES: compose
      MILLRACE_LANES: 1
      MILLRACE_SHORT: 0
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 17
      - uses: actions/setup-python@v5
        with:
          python-version: '3.11'
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/millrace
          key: e2e-${{ runner.os }}-${{ hashFiles('e2e/services/**', 'e2e/suites/*/suite.js') }}
      - run: .ci/run

  oracle:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      MILLRACE_SERVICES: compose
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
          cache: npm
      - run: npm ci
      - run: npm run e2e -- oracle-server
