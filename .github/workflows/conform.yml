name: conform

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: conform-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  actionlint:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Check this workflow
        run: go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12

  harness:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Lint and test the harness
        run: |
          python -m pip install --quiet nox
          nox -s lint tests

  plan:
    runs-on: ubuntu-24.04
    outputs:
      matrix: ${{ steps.list.outputs.matrix }}
      triaged: ${{ steps.list.outputs.triaged }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
          cache: pip
      - name: Install the harness
        run: python -m pip install --quiet .
      - id: list
        name: List the jobs
        env:
          # A change is judged on the pinned releases that have a baseline, so that only the change
          # can turn it red. A night looks for news: the latest release of every port.
          CHOICE: ${{ (github.event_name == 'schedule' || github.event_name == 'workflow_dispatch') && '--latest' || '--triaged' }}
        run: |
          matrix=$(conform list --matrix "$CHOICE")
          echo "matrix=$matrix" >>"$GITHUB_OUTPUT"
          triaged=$(conform list --matrix --triaged)
          echo "triaged=$triaged" >>"$GITHUB_OUTPUT"

  port:
    name: ${{ matrix.port }} ${{ matrix.version }}
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 150 # an install step may take 60, and the contract runs on two tmuxes
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    env:
      # A release's binary is built on a newer system than Debian 12.
      CONFORM_BASE_IMAGE: ${{ matrix.ecosystem == 'binary' && 'debian:trixie-slim' || 'debian:bookworm-slim' }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: key
        name: Name the image's cache
        env:
          PORT: ${{ matrix.port }}
          CONTENTS: ${{ matrix.version }}-${{ matrix.oldest_tmux }}-${{ matrix.newest_tmux }}
          # What goes into an image. Scenarios, adapters and checks do not.
          FILES: >-
            ${{ hashFiles('Dockerfile', 'harness/*.py', 'harness/install/**', 'harness/sandbox/docker*',
            'harness/model/**', 'harness/support/**',
            format('ports/{0}/port.toml', matrix.port), format('ports/{0}/locks/*', matrix.port)) }}
        run: |
          docker image inspect "$CONFORM_BASE_IMAGE" >/dev/null 2>&1 || docker pull --quiet "$CONFORM_BASE_IMAGE"
          base=$(docker image inspect --format '{{.Id}}' "$CONFORM_BASE_IMAGE" |
            cat - /etc/ssl/certs/ca-certificates.crt | sha256sum)
          echo "key=image-$PORT-$CONTENTS-${base:0:16}-$FILES" >>"$GITHUB_OUTPUT"
      - id: cache
        uses: actions/cache/restore@v6
        with:
          key: ${{ steps.key.outputs.key }}
          path: ${{ runner.temp }}/image.tar
      - name: Load the image
        if: steps.cache.outputs.cache-hit == 'true'
        run: docker load --quiet --input "$RUNNER_TEMP/image.tar"
      - uses: ./
        with:
          port: ${{ matrix.port }}@${{ matrix.version }}
          from: ""
          isolation: docker
          arguments: |
            --advisory
            ${{ matrix.oldest_tmux && format('--tmux={0}', matrix.oldest_tmux) }}
            ${{ matrix.newest_tmux && format('--tmux={0}', matrix.newest_tmux) }}
          artifact: run-${{ matrix.port }}
      - id: save
        name: Save the image
        if: ${{ !cancelled() && steps.cache.outputs.cache-hit != 'true' }}
        env:
          PORT: ${{ matrix.port }}
        run: |
          # There is one for each tmux, and they share all their large layers.
          mapfile -t images < <(docker images --format '{{.Repository}}:{{.Tag}}' "libtmux-conform:$PORT-*")
          if [ "${#images[@]}" -gt 0 ]; then
            docker save --output "$RUNNER_TEMP/image.tar" "${images[@]}"
            echo "saved=true" >>"$GITHUB_OUTPUT"
          fi
      - if: ${{ !cancelled() && steps.save.outputs.saved == 'true' }}
        uses: actions/cache/save@v6
        with:
          key: ${{ steps.key.outputs.key }}
          path: ${{ runner.temp }}/image.tar

  explore:
    name: explore ${{ matrix.port }}
    needs: plan
    if: ${{ github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.triaged) }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
          cache: pip
      - name: Install the harness
        run: python -m pip install --quiet .
      - name: Explore with a new seed
        env:
          PORT: ${{ matrix.port }}
        run: |
          # A new failure is news to triage, and no verdict on a change. An error still counts.
          status=0
          conform explore "$PORT" --minutes 5 --isolation docker --out "$RUNNER_TEMP/explored" || status=$?
          if [ "$status" -ne 1 ]; then exit "$status"; fi
          echo "::warning::Exploring $PORT found a new failure. Its scenario is in this job's artifact."
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: explored-${{ matrix.port }}
          path: ${{ runner.temp }}/explored
          overwrite: true

  merge:
    needs: [plan, port]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-24.04
    outputs:
      report: ${{ steps.merge.outputs.report }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
          cache: pip
      - name: Install the harness
        run: python -m pip install --quiet .
      - uses: actions/download-artifact@v8
        with:
          pattern: run-*
          path: ${{ runner.temp }}/runs
      - id: merge
        name: Merge the runs
        env:
          MATRIX: ${{ needs.plan.outputs.matrix }}
        run: |
          runs=("$RUNNER_TEMP"/runs/run-*)
          # A lone artifact is downloaded without a folder of its own.
          if [ -f "$RUNNER_TEMP/runs/run.json" ]; then runs=("$RUNNER_TEMP/runs"); fi
          status=0
          conform merge "${runs[@]}" --matrix "$MATRIX" --out "$RUNNER_TEMP/report" || status=$?
          # A report of failures, or of a lost job, is published too. Artifacts outlive an attempt,
          # and Pages refuses two of one name.
          if [ -f "$RUNNER_TEMP/report/run.json" ]; then
            echo "report=report-$GITHUB_RUN_ATTEMPT" >>"$GITHUB_OUTPUT"
          fi
          exit "$status"
      - id: earlier
        # A push runs only some of the ports, at their pinned releases, so only nights are history.
        if: >-
          ${{ !cancelled() && steps.merge.outputs.report != '' &&
          (github.event_name == 'schedule' || github.event_name == 'workflow_dispatch') }}
        uses: actions/cache/restore@v6
        with:
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: history-
          path: ${{ runner.temp }}/history.json
      - id: history
        name: Add the earlier nights
        if: ${{ !cancelled() && steps.earlier.outcome == 'success' }}
        run: |
          earlier=()
          if [ -f "$RUNNER_TEMP/history.json" ]; then earlier=("$RUNNER_TEMP/history.json"); fi
          # The merge has written the job summary.
          GITHUB_STEP_SUMMARY='' conform report "$RUNNER_TEMP/report" --history "${earlier[@]}"
          cp "$RUNNER_TEMP/report/history.json" "$RUNNER_TEMP/history.json"
      - if: ${{ !cancelled() && steps.history.outcome == 'success' }}
        uses: actions/cache/save@v6
        with:
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/history.json
      - if: ${{ !cancelled() && steps.merge.outputs.report != '' }}
        uses: actions/upload-pages-artifact@v5
        with:
          name: ${{ steps.merge.outputs.report }}
          path: ${{ runner.temp }}/report
          retention-days: 30

  publish:
    needs: merge
    # A push runs only some of the ports, so its report does not replace the night's.
    if: >-
      ${{ !cancelled() && needs.merge.outputs.report != '' &&
      github.ref == 'refs/heads/main' && github.event_name != 'push' }}
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
        with:
          artifact_name: ${{ needs.merge.outputs.report }}
