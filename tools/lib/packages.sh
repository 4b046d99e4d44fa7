# shellcheck shell=bash
# Installs what a command needs. Each line of a list in tools/packages/ is a Debian package, optionally followed
# by a way to find its like on other systems: `command NAME`, `library PKG-CONFIG-NAME` or `module PYTHON-MODULE`.

# need_packages LIST...: installs those packages of the lists that are missing; without apt, names them and fails.
need_packages() {
    local missing=() package kind name
    while read -r package kind name; do
        is_present "$package" "$kind" "$name" || missing+=("$package")
    done < <(cd tools/packages && grep -hvE '^(#|$)' "$@")

    ((${#missing[@]} > 0)) || return 0
    has apt-get || die "install your system's equivalents of these Debian packages: ${missing[*]}"
    ((EUID == 0)) || has sudo || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    say "Installing ${missing[*]}"
    as_root bash tools/lib/apt-install.sh "${missing[@]}" >&2
}

is_present() {
    if has apt-get; then
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
        return
    fi
    case $2 in
    command) has "$3" ;;
    library) pkg-config --exists "$3" 2>/dev/null ;;
    module) "$PYTHON" -c "import $3" 2>/dev/null ;;
    esac
}

# conda_tools NAME PACKAGE...: makes build/conda/NAME hold these conda-forge packages. Fails if they cannot be had.
conda_tools() {
    local prefix=$PWD/build/conda/$1
    shift
    [[ $(cat "$prefix/packages" 2>/dev/null) != "$*" ]] || return 0
    has micromamba || return
    say "Installing $* from conda-forge"
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" >&2 || return
    echo "$*" >"$prefix/packages"
}

# bare_debian RELEASE FOLDER: as root, installs the least of Debian there, from the mirror that this machine's apt uses.
bare_debian() {
    local mirror
    # shellcheck disable=SC2016 # apt expands the field
    mirror=$(apt-get indextargets --format '$(REPO_URI)' "Release: $(this_release)" "Component: main" | sed -n 1p)
    [[ -n $mirror ]] || die "apt knows no mirror for $(this_release); run apt-get update"
    debootstrap --variant=minbase "$1" "$2" "$mirror" >/dev/null
}

this_release() {
    sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

# need_node_modules: installs the npm packages of the full tests and the benchmarks, unless they already match the lock file.
need_node_modules() {
    has npm || die "the full tests and the benchmarks need Node.js 20 or later, with npm"
    if [[ integration/node/package-lock.json -nt integration/node/node_modules/.package-lock.json ]]; then
        say "Installing npm packages"
        npm ci --prefix integration/node --ignore-scripts --no-audit --no-fund >&2
    fi
}
