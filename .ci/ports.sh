#!/usr/bin/env bash
# Builds the library for other machines than this one, and installs the tools for that.
# usage: ports.sh [nested|manylinux|aarch64]...
set -euo pipefail
cd "$(dirname "$0")/.."
source src/cmake/setup.sh
install_packages "${build_packages[@]}" gcc-aarch64-linux-gnu git libc6-dev-arm64-cross \
    pkg-config python3-dev python3-venv qemu-user xz-utils
tools=$PWD/build/ports

# apt gets lists of its own, so the system's stay free of sources and of a second architecture.
unpack_debian_packages() (
    mkdir -p apt/{lists/partial,parts}
    shopt -s nullglob
    for list in /etc/apt/sources.lis[t] /etc/apt/sources.list.d/*.{list,sources}; do
        grep -q 'debian' "$list" || continue
        sed -E 's/^Types: deb$/& deb-src/; s/^deb (.*)/&\ndeb-src \1/' "$list" >"apt/parts/${list##*/}"
    done
    apt=(apt-get -qq -o Dir::State::Lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt"
        -o Dir::Etc::SourceParts="$PWD/apt/parts" -o Dir::Etc::SourceList=/dev/null
        -o APT::Architectures::=arm64 -o APT::Sandbox::User="$(id -un)")
    "${apt[@]}" update
    "${apt[@]}" source --download-only libzstd
    mkdir zstd
    tar -xf libzstd_*.orig.tar.xz --strip-components=1 -C zstd
    python=$(/usr/bin/python3 -c 'import sys; print("python%d.%d" % sys.version_info[:2])')
    "${apt[@]}" download {libcmocka0,libcmocka-dev,libdw1,libelf1,libbz2-1.0,liblzma5}:arm64 \
        {libexpat1,libffi8,zlib1g}:arm64 \
        {"$python"-minimal,lib"$python"-minimal,lib"$python"-stdlib}:arm64
    for package in *.deb; do dpkg -x "$package" arm64; done
    ln -s "$python" arm64/usr/bin/python3
)

install_tools() (
    mkdir -p "$tools"
    cd "$tools"
    unpack_debian_packages
    micromamba create --quiet --yes --prefix "$PWD/gcc" --channel conda-forge gcc_impl_linux-64=12 \
        sysroot_linux-64=2.28
    python3 -m venv builder
    builder/bin/pip install --quiet --no-compile auditwheel patchelf \
        nvidia-cuda-{cupti,runtime}-cu12==12.1.105
    builder/bin/pip install --quiet --no-deps --target cuda13 --platform manylinux_2_25_aarch64 \
        --platform manylinux2014_aarch64 nvidia-cuda-{cupti,runtime}'==13.0.*'
    touch complete
)

if [ ! -e "$tools/complete" ]; then
    rm -rf "$tools"
    install_tools
fi
[ $# -gt 0 ] || set -- nested manylinux aarch64
for way in "$@"; do
    echo "== $way"
    tests/package/check.sh "$way" "$tools"
done
