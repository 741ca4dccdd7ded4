# Sourced by the scripts that set up a fresh machine.

# Installs those of the Debian or Ubuntu packages that are missing.
install_packages() {
    local package missing=() as_root=()
    if ! command -v apt-get >/dev/null; then
        echo "This system has no apt-get; make sure that it has: $*" >&2
        return
    fi
    for package in "$@"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}"
    [ "$(id -u)" -eq 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "${missing[@]}"
}

# shellcheck disable=SC2034 # for the scripts that source this one
build_packages=(build-essential cmake libzstd-dev ninja-build)

# This applies to a new build folder only.
export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}
