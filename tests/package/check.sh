#!/usr/bin/env bash
# Builds and runs programs outside the checkout. usage: check.sh WAY BUILD_FOLDER
set -euo pipefail
way=$1 build=$2
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$root/tests/package" "$work/consumer"
cd "$work"
strict=(-Wall -Wextra -Wpedantic -Werror)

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
    cmake -S "$root" -B out -DCMAKE_C_COMPILER=clang -DGPUPROF_WERROR=ON -DGPUPROF_BUILD_TESTS=OFF \
        -DGPUPROF_BUILD_EXAMPLES=OFF
    cmake --build out --parallel 2
    clang -I"$root/include" consumer/consumer.c -Lout/src -lgpuprof -Wl,-rpath,"$work/out/src"
    ./a.out
    ;;
python)
    make_repository
    python3 -m venv builder
    builder/bin/pip wheel --quiet "git+file://$work/repository#subdirectory=src/python"
    rm -rf repository
    python3 -m venv user
    user/bin/pip install --quiet libgpuprof-*-cp310-abi3-*.whl pandas
    user/bin/gpuprof run -o t.gpuprof -- user/bin/python consumer/consumer.py
    user/bin/python -m libgpuprof report t.gpuprof | grep step
    ;;
fetched)
    make_repository
    with_cmake -DHOW=fetch -DFROM="file://$work/repository"
    ;;
host-only)
    with_cmake -DHOW=add_subdirectory -DFROM="$root" -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON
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
