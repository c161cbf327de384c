name: tracefix
description: Check Accel-Sim traces before a simulation, and report each problem as an annotation.
branding:
  icon: check-circle
  color: green
inputs:
  path:
    description: A trace folder, a kernel list, a kernel file, or a tree of trace folders.
    default: traces
  sim:
    description: The Accel-Sim release that will simulate the traces (1.2, 1.3, dev25 or 2.0). See docs/simulators.md.
    default: ""
  gpu-config:
    description: The simulation's gpgpusim.config, to check that the kernels fit the simulated GPU.
    default: ""
  strict:
    description: Set this to true to fail on warnings as well as errors.
    default: "false"
  sarif-file:
    description: A file to which the findings are also written, in SARIF format.
    default: ""
runs:
  using: composite
  steps:
    - name: Install tracefix
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/tracefix"
        "$RUNNER_TEMP/tracefix/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    # Inputs travel as variables, so that the shell never reads them as code.
    - name: Check the traces
      shell: bash
      env:
        TRACES: ${{ inputs.path }}
        SIM: ${{ inputs.sim }}
        GPU_CONFIG: ${{ inputs.gpu-config }}
        STRICT: ${{ inputs.strict }}
        SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        check=("$RUNNER_TEMP/tracefix/bin/tracefix" check)
        if [ -n "$SIM" ]; then check+=(--sim "$SIM"); fi
        if [ -n "$GPU_CONFIG" ]; then check+=(--gpu-config "$GPU_CONFIG"); fi
        if [ "$STRICT" = true ]; then check+=(--strict); fi
        if [ -n "$SARIF_FILE" ]; then
          "${check[@]}" --format sarif -- "$TRACES" > "$SARIF_FILE" || true
        fi
        "${check[@]}" --format github -- "$TRACES"
