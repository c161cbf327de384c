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
  trace-config:
    description: The simulation's trace.config, if it is not beside gpgpusim.config or in Accel-Sim's usual place.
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
    # The runner's own Python may be too old. The job's later steps keep it.
    - name: Find Python
      id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install tracefix
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "${PYTHON:-python3}" -m venv "$RUNNER_TEMP/tracefix"
        "$RUNNER_TEMP/tracefix/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    # Inputs travel as variables, so that the shell never reads them as code.
    - name: Check the traces
      shell: bash
      env:
        TRACES: ${{ inputs.path }}
        SIM: ${{ inputs.sim }}
        GPU_CONFIG: ${{ inputs.gpu-config }}
        TRACE_CONFIG: ${{ inputs.trace-config }}
        STRICT: ${{ inputs.strict }}
        SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        check=("$RUNNER_TEMP/tracefix/bin/tracefix" check)
        if [ -n "$SIM" ]; then check+=(--sim "$SIM"); fi
        if [ -n "$GPU_CONFIG" ]; then check+=(--gpu-config "$GPU_CONFIG"); fi
        if [ -n "$TRACE_CONFIG" ]; then check+=(--gpu-config "$TRACE_CONFIG"); fi
        if [ "$STRICT" = true ]; then check+=(--strict); fi
        if [ -n "$SARIF_FILE" ]; then check+=(--sarif-file "$SARIF_FILE"); fi
        "${check[@]}" --format github -- "$TRACES"
