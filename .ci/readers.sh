# Sourced after cmake/setup.sh, from the top folder: installs the programs that read the exports in
# the tests.

# Holistic Trace Analysis also asks for JupyterLab, which the tests do without.
install_trace_analysis() {
    [ ! -e "$1/complete" ] || return 0
    python3 -m venv "$1"
    "$1/bin/pip" install --quiet 'pandas<3' networkx plotly psutil pyyaml
    "$1/bin/pip" install --quiet --no-deps HolisticTraceAnalysis==0.5.0
    touch "$1/complete"
}

install_packages golang-go locales prometheus python3-venv
command -v node >/dev/null || install_packages nodejs
install_trace_analysis "$PWD/build/readers"
export GPUPROF_HTA_PYTHON=$PWD/build/readers/bin/python
