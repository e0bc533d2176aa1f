name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    container: python:3.11-bookworm # Debian, whose Chromium is a plain package
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
      HF_HOME: /tmp/models
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: /tmp/models
          key: models-${{ hashFiles('src/trope/models/spec.py', 'tests/support/requirements.py') }}
      - run: .ci/run
