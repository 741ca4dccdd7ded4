#!/usr/bin/env bash
# Builds and runs programs outside the checkout. usage: check.sh WAY FOLDER
# FOLDER is the build folder, or for the ways that .ci/ports.sh runs, the folder of its tools.
set -euo pipefail
way=$1 build=$2 tools=$2
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$root/tests/package" "$work/consumer"
cd "$work"
strict=(-Wall -Wextra -Wpedantic -Werror)
library_only=(-DGPUPROF_BUILD_TESTS=OFF -DGPUPROF_BUILD_EXAMPLES=OFF)
package_url="git+file://$work/repository#subdirectory=src/python"
# Code that is not optimised compiles several times as fast.
export CMAKE_BUILD_TYPE=None SKBUILD_CMAKE_BUILD_TYPE=None CFLAGS=-DZSTD_NO_INLINE

with_cmake() {
    cmake -S consumer -B out "$@" 2>&1 | tee configure.log
    cmake --build out --parallel 2
    out/shared
    out/static
}

install_library() {
    cmake --install "$build" --prefix "$work/prefix"
    PKG_CONFIG_PATH=$(dirname "$(find "$work/prefix" -name gpuprof.pc)")
    export PKG_CONFIG_PATH LD_LIBRARY_PATH=$PKG_CONFIG_PATH/..
    read -ra flags <<<"$(pkg-config --cflags --libs gpuprof)"
}

make_repository() {
    mkdir repository
    cp -r "$root"/{CMakeLists.txt,LICENSE,include,src} repository
    git -C repository init -q -b main
    git -C repository add .
    git -C repository -c user.name=test -c user.email=test@localhost commit -qm test
}

# Moves what was installed in $1 to the folder prefix, where it must work as well.
move_package() {
    if grep -rlF -e "$work" -e "$root" -e "$build" --exclude='libzstd*' "$1"; then exit 1; fi
    if grep -rE '[";=]/[a-z]|-[LI]/' --include='gpuprof*.cmake' --include=gpuprof.pc "$1"; then exit 1; fi
    mv "$1" prefix
}

# usage: expect_refusal MESSAGE [CMAKE_ARGUMENT]...
expect_refusal() {
    rm -rf refused
    if cmake -S "$root" -B refused "${library_only[@]}" "${@:2}" >refusal 2>&1; then exit 1; fi
    tr -s ' \n' ' ' <refusal | grep -oF "$1"
}

# usage: use_python_package WHEEL_OR_URL
use_python_package() {
    python3 -m venv user
    user/bin/pip install --quiet --no-compile "$1" pandas
    rm -rf repository
    user/bin/gpuprof run -o t.gpuprof -- user/bin/python consumer/consumer.py
    user/bin/python -m libgpuprof report t.gpuprof | grep step
}

# Prints the README's code blocks in one language.
readme_code() {
    awk -v fence="\`\`\`$1" '$0 == fence {on = 1; next} /^```/ {on = 0} on' "$root/README.md"
}

case $way in
installed)
    install_library
    cmp "$root/include/gpuprof.f90" "$(pkg-config --variable=includedir gpuprof)/gpuprof.f90"
    with_cmake -DHOW=find_package -DCMAKE_PREFIX_PATH="$work/prefix"
    cc -std=c99 "${strict[@]}" consumer/consumer.c "${flags[@]}"
    ./a.out
    c++ -std=c++11 "${strict[@]}" consumer/scope.cpp "${flags[@]}"
    ./a.out
    read -ra static <<<"$(pkg-config --cflags --libs --static gpuprof)"
    cc consumer/consumer.c "${static[@]/-lgpuprof/-l:libgpuprof.a}"
    ./a.out
    ;;
symbols)
    # The header, the exports and the compiled-out header name the same functions.
    grep -hoP '^PROF_API [^(]*?\K\bprof_\w+(?=\()' "$root"/include/gpuprof/*.h | sort >declared
    nm -D --defined-only "$build/src/libgpuprof.so" | awk '$2 == "T" && !/Injection/ {sub(/@.*/, "", $3); print $3}' |
        sort | diff declared -
    test -z "$(nm -g --defined-only "$build/src/libgpuprof.a" | awk 'NF == 3 && $3 !~ /^(profi?_|InitializeInjection)/')"
    off=(-DGPUPROF_DISABLE -I"$root/include" "${strict[@]}")
    cc -std=c99 "${off[@]}" consumer/consumer.c
    ./a.out
    c++ -std=c++11 "${off[@]}" consumer/scope.cpp
    ./a.out
    ;;
header)
    # No compiler warns of the header, and each warns of a scope without a name.
    check=(-I"$root/include" "${strict[@]}" -Wshadow -Wconversion -Wundef -Wcast-qual -fsyntax-only)
    for flag in -UGPUPROF_DISABLE -DGPUPROF_DISABLE -DCUDA_API_PER_THREAD_DEFAULT_STREAM; do
        for compiler in cc $(command -v clang); do
            "$compiler" -std=c99 "$flag" "${check[@]}" consumer/consumer.c
            "$compiler" -std=c++11 "$flag" "${check[@]}" -Wold-style-cast consumer/scope.cpp
        done
    done
    for compiler in c++ $(command -v clang++); do
        if "$compiler" -std=c++11 -DUNNAMED "${check[@]}" consumer/scope.cpp 2>warning; then exit 1; fi
        grep unused- warning
    done
    if [ -n "${3:-}" ]; then
        cuda=("$3" -x cu -c -I"$root/include" -Werror=all-warnings '-Xcompiler=-Wall,-Wextra,-Werror')
        "${cuda[@]}" consumer/scope.cpp
        if "${cuda[@]}" -DUNNAMED consumer/scope.cpp 2>warning; then exit 1; fi
        grep nodiscard warning
    fi
    ;;
clang)
    cmake -S "$root" -B out -DCMAKE_C_COMPILER=clang -DGPUPROF_WERROR=ON "${library_only[@]}" \
        -DCMAKE_BUILD_TYPE=Release
    cmake --build out --parallel 2
    clang -I"$root/include" consumer/consumer.c -Lout/src -lgpuprof -Wl,-rpath,"$work/out/src"
    ./a.out
    ;;
python)
    make_repository
    use_python_package "$package_url"
    ;;
refusals)
    python3 -m venv --without-pip empty
    PATH=$work/empty/bin:$PATH PYTHONPATH='' expect_refusal 'forbids a host-only build' \
        -DGPUPROF_REQUIRE_CUDA=ON -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON
    mkdir old
    printf '#include_next <features.h>\n#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ 27\n' >old/features.h
    expect_refusal 'needs glibc 2.28' -DCMAKE_C_FLAGS="-isystem $work/old"
    ;;
nested)
    make_repository
    cmake -S consumer/engine -B engine -DFROM="file://$work/repository" -DZSTD="$tools/zstd" \
        -DGPUPROF_CUDA=OFF | grep 'zstd from the target libzstd_static'
    cmake --build engine --parallel 2 >build.log || { cat build.log; exit 1; }
    cmake --install engine --prefix staged >/dev/null
    rm -rf engine repository
    move_package staged
    with_cmake -DHOW=engine -DCMAKE_PREFIX_PATH="$work/prefix"
    out/through_engine
    ;;
manylinux)
    # This compiler has glibc 2.28 and no zstd. The only CUDA is 12.1, in the builder's packages.
    make_repository
    CC=$(echo "$tools"/gcc/bin/*-conda-linux-gnu-gcc) CMAKE_ARGS="-DGPUPROF_WERROR=ON \
        -DGPUPROF_REQUIRE_CUDA=ON -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON \
        -DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF -DFETCHCONTENT_SOURCE_DIR_GPUPROF_ZSTD=$tools/zstd" \
        "$tools/builder/bin/pip" wheel --verbose "$package_url" >build.log 2>&1 ||
        { cat build.log; exit 1; }
    grep 'building with CUDA 12.1' build.log
    grep 'so it is downloaded' build.log
    PATH=$tools/builder/bin:$PATH auditwheel repair --only-plat --plat manylinux_2_28_x86_64 libgpuprof-*.whl
    use_python_package wheelhouse/libgpuprof-*-cp310-abi3-manylinux_2_28_x86_64.whl
    # auditwheel had no library to add.
    test -z "$(find user -name libgpuprof.libs)"
    ;;
aarch64)
    export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
    "$root/tests/package/aarch64.sh" "$tools" "$work/staged"
    move_package staged
    cmake -S consumer -B out -DHOW=find_package -DCMAKE_PREFIX_PATH="$work/prefix" \
        -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc >/dev/null
    cmake --build out
    qemu-aarch64 out/shared
    qemu-aarch64 out/static
    read -ra static <<<"$(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkg-config --cflags --libs --static gpuprof)"
    aarch64-linux-gnu-gcc consumer/consumer.c "${static[@]/%-lgpuprof/-l:libgpuprof.a}"
    qemu-aarch64 a.out
    ;;
host-only)
    with_cmake -DHOW=add_subdirectory -DFROM="$root" -DGPUPROF_CUDA=OFF
    grep -q 'host-only build' configure.log
    GPUPROF_REPORT=text out/shared 2>report.txt
    grep 'host-only build' report.txt
    ;;
readme)
    install_library
    readme_code cuda >readme.cu
    "$3" readme.cu "${flags[@]}"
    ./a.out
    { printf 'cmake_minimum_required(VERSION 3.22)\nproject(app C)\nadd_executable(app consumer.c)\n' &&
        readme_code cmake; } >consumer/CMakeLists.txt
    cmake -S consumer -B out -DCMAKE_PREFIX_PATH="$work/prefix"
    cmake --build out
    out/app
    ;;
*) exit 2 ;;
esac
