# Sourced after src/cmake/setup.sh, from the top folder: installs the programs that read the exports in
# the tests.

# Holistic Trace Analysis also asks for JupyterLab, which the tests do without.
install_trace_analysis() {
    [ ! -e "$1/complete" ] || return 0
    python3 -m venv "$1"
    "$1/bin/pip" install --quiet 'pandas<3' networkx plotly psutil pyyaml
    "$1/bin/pip" install --quiet --no-deps HolisticTraceAnalysis==0.5.0
    touch "$1/complete"
}

# Unpacked, since installing them would start their services.
unpack_prometheus() {
    [ ! -x "$1/usr/bin/prometheus-node-exporter" ] || return 0
    mkdir -p "$1"
    (cd "$1" && apt-get download -qq prometheus prometheus-node-exporter &&
        dpkg -x prometheus_*.deb . && dpkg -x prometheus-node-exporter_*.deb .)
}

install_packages golang-go locales python3-venv
command -v node >/dev/null || install_packages nodejs
install_trace_analysis "$PWD/build/readers"
unpack_prometheus build/prometheus
PATH=$PWD/build/prometheus/usr/bin:$PATH
export GPUPROF_HTA_PYTHON=$PWD/build/readers/bin/python
