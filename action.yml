name: libtmux-conform
description: Judge a libtmux MCP server against the shared contracts and against tmux.

inputs:
  port:
    description: The port's name, perhaps with @VERSION or @latest, or a folder with a port.toml.
    required: true
  from:
    description: The checkout or package file to install. Empty takes the release.
    default: "."
  server:
    description: The command of a server that an earlier step built. It replaces `from`.
    default: ""
  isolation:
    description: auto, bwrap, docker or none.
    default: auto
  arguments:
    description: More arguments for `conform run`, one a line, such as --scenario=wait/*.
    default: ""
  artifact:
    description: >-
      The name to upload the report under, in place of an earlier attempt's. By default it differs
      by job and by entry of a matrix. Empty uploads nothing.
    default: conform-report-${{ github.job }}-${{ strategy.job-index }}
  allow-user-namespaces:
    description: >-
      On a runner that GitHub hosts, lift Ubuntu's restriction on user namespaces, which bubblewrap
      needs. With false, `auto` takes Docker there.
    default: "true"

outputs:
  report:
    description: The folder that holds run.json and the reports.
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install the harness
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/conform"
        "$RUNNER_TEMP/conform/bin/pip" install --quiet "$GITHUB_ACTION_PATH"

    - id: namespaces
      name: Allow bubblewrap
      if: >-
        ${{ inputs.allow-user-namespaces == 'true' && runner.environment == 'github-hosted' &&
        (inputs.isolation == 'auto' || inputs.isolation == 'bwrap') }}
      shell: bash
      run: |
        setting=kernel.apparmor_restrict_unprivileged_userns
        if [ "$(sysctl -n "$setting" 2>/dev/null)" = 1 ]; then
          sudo -n sysctl "$setting=0" || echo "::warning::User namespaces stay restricted."
        fi

    - id: run
      name: Run the contract
      shell: bash
      env:
        PORT: ${{ inputs.port }}
        FROM: ${{ inputs.from }}
        SERVER: ${{ inputs.server }}
        ISOLATION: ${{ inputs.isolation }}
        ARGUMENTS: ${{ inputs.arguments }}
        CONFORM_ACTION_REPOSITORY: ${{ github.action_repository }}
      run: |
        # Outside the checkout, which is what gets installed.
        report=$(mktemp -d "$RUNNER_TEMP/conform-report.XXXXXX")
        echo "report=$report" >>"$GITHUB_OUTPUT"
        words=("--isolation=$ISOLATION" "--out=$report")
        if [ -n "$SERVER" ]; then
          words+=("--server=$SERVER")
        elif [ -n "$FROM" ]; then
          words+=("--from=$FROM")
        fi
        while read -r word; do
          if [ -n "$word" ]; then words+=("$word"); fi
        done <<<"$ARGUMENTS"
        exec "$RUNNER_TEMP/conform/bin/conform" run "${words[@]}" -- "$PORT"

    - if: ${{ !cancelled() && inputs.artifact != '' && steps.run.outputs.report != '' }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.run.outputs.report }}
        overwrite: true
