# What the scripts share. It is sourced, and installs only what is missing.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/deltad
venv=$cache/venv
# shellcheck disable=SC2034 # read by the scripts that source this
build=$(realpath -m "${DELTAD_BUILD:-$root/build}")

build_packages=(
    gcc libc6-dev meson ninja-build pkgconf libcurl4-openssl-dev libexpat1-dev libinih-dev
    libjansson-dev libmicrohttpd-dev libsqlite3-dev libssl-dev libuv1-dev zlib1g-dev
    libbrotli-dev libgnutls28-dev liblz4-dev libsnappy-dev libxxhash-dev libzstd-dev
    libsystemd-dev
)
server_packages=(garage=2.2.0 minio-server=2025.01.20.14.49.07)

say() {
    printf '==> %s\n' "$*" >&2
}

fail() {
    printf '%s: %s\n' "$0" "$*" >&2
    exit 1
}

# Installs the packages that the build needs, and those named.
need_packages() {
    local package missing=() as_root=()

    if ! command -v dpkg-query >/dev/null; then
        say "This is not Debian. Assuming the equivalents of: ${build_packages[*]} $*"
        return
    fi
    for package in "${build_packages[@]}" "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == *[ih]i* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    if ((EUID != 0)); then
        command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "Installing ${missing[*]}"
    # One unreachable source fails the update, though the others may have all that is needed.
    "${as_root[@]}" apt-get update -qq || say "apt-get update failed; trying with the lists at hand"
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}"
}

# Needs the package python3-venv.
need_venv() {
    local wanted=$root/tests/requirements.txt

    cmp -s "$wanted" "$venv/requirements.txt" && return
    say "Installing Python packages in $venv"
    [[ -x $venv/bin/pip ]] || /usr/bin/python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$wanted"
    cp "$wanted" "$venv/requirements.txt"
}

# Without micromamba this does nothing; the tests then look on PATH, and say what they found.
need_servers() {
    local package action=create

    command -v micromamba >/dev/null || return 0
    [[ -d $cache/servers/conda-meta ]] && action=install
    for package in "${server_packages[@]}"; do
        compgen -G "$cache/servers/conda-meta/${package/=/-}-*.json" >/dev/null && continue
        say "Installing Garage and MinIO in $cache/servers"
        micromamba "$action" --yes --quiet -p "$cache/servers" -c conda-forge \
            "${server_packages[@]}" || say "micromamba could not install the servers"
        return
    done
}

# Unpacks promtool alone, since installing its package may start a Prometheus service.
need_promtool() {
    local folder=$cache/tools package=prometheus download

    [[ -x $folder/promtool ]] || command -v promtool >/dev/null && return
    command -v apt-get >/dev/null || return 0
    # Newer releases give it a package of its own.
    [[ -z $(apt-cache madison promtool) ]] || package=promtool
    say "Unpacking promtool in $folder"
    mkdir -p "$folder"
    download=$(mktemp -d "$folder/download.XXXXXX")
    if (cd "$download" && apt-get download -qq "$package" && dpkg-deb -x ./*.deb .); then
        mv "$download/usr/bin/promtool" "$folder/"
    else
        say "Could not fetch the package $package; run apt-get update, and try again"
    fi
    rm -r "$download"
}

# configure DIRECTORY [MESON_OPTION...]
configure() {
    local directory=$1 output
    shift

    if [[ ! -f $directory/build.ninja ]]; then
        output=$(meson setup "$directory" "$root" "$@" 2>&1) || fail "$output"
    elif (($# > 0)); then
        output=$(meson configure "$directory" "$@" 2>&1) || fail "$output"
    fi
}

# compile DIRECTORY [TARGET...]
compile() {
    say "Building in $1"
    ninja --quiet -C "$@" >&2
}
