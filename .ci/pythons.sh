# Sourced after src/cmake/setup.sh, from the top folder: installs the oldest and the newest Python that
# has stacks, and sets `pythons` to a CMake list of them and of the system's.

pythons=python3
for version in 3.10 3.14; do
    folder=$PWD/build/pythons/$version
    [ -x "$folder/bin/python$version" ] ||
        micromamba create --quiet --yes --prefix "$folder" --channel conda-forge "python=$version"
    pythons+=";$folder/bin/python$version"
done
