name: conform

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: conform-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      matrix: ${{ steps.list.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - name: Install the harness
        run: python -m pip install --quiet .
      - id: list
        name: List the jobs
        run: |
          matrix=$(conform list --matrix)
          echo "matrix=$matrix" >>"$GITHUB_OUTPUT"

  port:
    name: ${{ matrix.port }} ${{ matrix.version }}
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    env:
      # The Julia release needs a newer Julia than conda-forge has, so its base image brings one.
      CONFORM_BASE_IMAGE: ${{ matrix.ecosystem == 'julia' && 'julia:1.13' || 'debian:bookworm-slim' }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - id: key
        name: Name the image's cache
        env:
          PORT: ${{ matrix.port }}
          # What goes into an image. Scenarios, adapters and checks do not.
          FILES: >-
            ${{ hashFiles('Dockerfile', 'harness/*.py', 'harness/install/**', 'harness/sandbox/docker*',
            format('ports/{0}/port.toml', matrix.port), format('ports/{0}/locks/*', matrix.port)) }}
        run: |
          docker image inspect "$CONFORM_BASE_IMAGE" >/dev/null 2>&1 || docker pull --quiet "$CONFORM_BASE_IMAGE"
          base=$(docker image inspect --format '{{.Id}}' "$CONFORM_BASE_IMAGE" |
            cat - /etc/ssl/certs/ca-certificates.crt | sha256sum)
          echo "key=image-$PORT-${base:0:16}-$FILES" >>"$GITHUB_OUTPUT"
      - id: cache
        uses: actions/cache/restore@v4
        with:
          key: ${{ steps.key.outputs.key }}
          path: ${{ runner.temp }}/image.tar
      - name: Load the image
        if: steps.cache.outputs.cache-hit == 'true'
        run: docker load --quiet --input "$RUNNER_TEMP/image.tar"
      - uses: ./
        with:
          port: ${{ matrix.port }}
          from: ""
          isolation: docker
          artifact: run-${{ matrix.port }}
      - id: save
        name: Save the image
        if: ${{ !cancelled() && steps.cache.outputs.cache-hit != 'true' }}
        env:
          PORT: ${{ matrix.port }}
        run: |
          image=$(docker images --format '{{.Repository}}:{{.Tag}}' "libtmux-conform:$PORT-*" | sed -n 1p)
          if [ -n "$image" ]; then
            docker save --output "$RUNNER_TEMP/image.tar" "$image"
            echo "saved=true" >>"$GITHUB_OUTPUT"
          fi
      - if: ${{ !cancelled() && steps.save.outputs.saved == 'true' }}
        uses: actions/cache/save@v4
        with:
          key: ${{ steps.key.outputs.key }}
          path: ${{ runner.temp }}/image.tar

  merge:
    needs: [plan, port]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-24.04
    outputs:
      written: ${{ steps.merge.outputs.written }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - name: Install the harness
        run: python -m pip install --quiet .
      - uses: actions/download-artifact@v4
        with:
          pattern: run-*
          path: ${{ runner.temp }}/runs
      - id: merge
        name: Merge the runs
        env:
          MATRIX: ${{ needs.plan.outputs.matrix }}
        run: |
          expected=$(jq '.include | length' <<<"$MATRIX")
          status=0
          conform merge "$RUNNER_TEMP"/runs/* --expect "$expected" --out "$RUNNER_TEMP/report" || status=$?
          # A report of failures is published too.
          if [ -f "$RUNNER_TEMP/report/run.json" ]; then echo "written=true" >>"$GITHUB_OUTPUT"; fi
          exit "$status"
      - if: ${{ !cancelled() && steps.merge.outputs.written == 'true' }}
        uses: actions/upload-pages-artifact@v3
        with:
          path: ${{ runner.temp }}/report
          retention-days: 30

  publish:
    needs: merge
    if: ${{ !cancelled() && needs.merge.outputs.written == 'true' && github.ref == 'refs/heads/main' }}
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
