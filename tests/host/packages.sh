# shellcheck shell=bash
# The packages, `make install`, the tarball and the unit file.

install_into() { make -s BUILD="$BUILD" DESTDIR="$1" "${@:2}"; }

case_lintian() {
    lintian --fail-on error,warning "$BUILD"/deb/*.changes
}

case_rpm_contents() {
    local package version
    version=$(memherd --version)
    package=$(echo "$BUILD"/rpm/RPMS/*/"${version/ /-}"-*.rpm)
    contains "$(rpm -qpl "$package")" /usr/lib/systemd/system/memherd.service
    contains "$(rpm -qpl "$package")" /usr/lib/systemd/system/memherd-restore.service
    contains "$(rpm -qpc "$package")" /etc/memherd/memherd.conf
    contains "$(rpm -qp --conflicts "$BUILD"/rpm/RPMS/noarch/*.rpm)" numad
}

unpack_tarball() {
    tar -C "$SCRATCH" -xf "$(make -s BUILD="$BUILD" tarball)"
    mv "$SCRATCH"/memherd-* "$SCRATCH/unpacked"
}

# is_self_contained PREFIX: all that it takes from the host is glibc, and libsystemd with what that needs.
is_self_contained() {
    local libsystemd foreign
    libsystemd=$(ldd "$1/bin/memherd" | awk '$1 == "libsystemd.so.0" { print $3 }')
    foreign=$(ldd "$1/bin/memherd" | grep -vF -e "=> $1/" -f <(ldd "$libsystemd" | awk '{ print $1 }') |
        grep -vE '^\s*lib(dl|m|pthread|rt|systemd)\.so') || true
    [ -z "$foreign" ] || fail "it takes from the host: $foreign"
    (cd / && env -i "$1/bin/memherd" topology >/dev/null)
}

# needs_at_most NAME VERSION FILE...: of the symbols whose versions are called NAME_*.
needs_at_most() {
    local newest
    newest=$(objdump -p "${@:3}" | sed -n "s/.* $1_\([0-9.]*\)\$/\1/p" | sort -V | tail -n 1)
    [ -n "$newest" ] || fail "no symbol is of $1"
    printf '%s\n' "$newest" "$2" | sort -VC || fail "it needs $1 $newest, which is newer than $2"
}

case_tarball() {
    local library root="$SCRATCH/a b"
    unpack_tarball
    is_self_contained "$SCRATCH/unpacked"
    DESTDIR=$root PREFIX=/opt/x "$SCRATCH/unpacked/setup" install
    is_self_contained "$root/opt/x"
    "$root/opt/x/bin/memherd" check-config --quiet "$root/etc/memherd/memherd.conf"
    contains "$(<"$root/opt/x/lib/systemd/system/memherd.service")" 'ExecStart=/opt/x/bin/memherd run'
    for library in "$root"/opt/x/lib/memherd/*.so*; do
        [ -s "${library%/*}/licenses/${library##*/}.copyright" ] || fail "$library has no licence"
    done
    echo edited >"$root/etc/memherd/memherd.conf"
    DESTDIR=$root PREFIX=/opt/x "$SCRATCH/unpacked/setup" install-numad
    [ "$(<"$root/etc/memherd/memherd.conf")" = edited ] || fail "the configuration was overwritten"
    [ "$(readlink "$root/usr/bin/numad")" = /opt/x/bin/memherd ] || fail "there is no numad"
    DESTDIR=$root PREFIX=/opt/x "$SCRATCH/unpacked/setup" uninstall
    [ "$(find "$root" ! -type d -printf %P)" = etc/memherd/memherd.conf ] || fail "left: $(find "$root" ! -type d)"
    echo real >"$root/usr/bin/numad"
    ! DESTDIR=$root "$SCRATCH/unpacked/setup" install-numad || fail "install-numad did not refuse"
}

# RHEL 9 has glibc 2.34, and Ubuntu 22.04 has systemd 249. From glibc 2.38 on, every build needs that version.
case_tarball_suits_old_hosts() {
    unpack_tarball
    local files=("$SCRATCH"/unpacked/{bin/memherd,lib/memherd/*.so*})
    needs_at_most LIBSYSTEMD 249 "${files[@]}"
    getconf GNU_LIBC_VERSION | cat - <(echo glibc 2.37) | sort -VC || return 0
    needs_at_most GLIBC 2.34 "${files[@]}"
}

case_bundled_rpm() {
    local package foreign
    make -s BUILD="$BUILD" bundled-rpm
    package=$(echo "$BUILD"/bundled-rpm/RPMS/*/memherd-[0-9]*.rpm)
    foreign=$(rpm -qp --requires "$package" |
        grep -vE '^(/bin/sh|config\(|rpmlib\(|rtld\(|ld[-0-9]|lib(c|dl|m|pthread|rt|systemd)\.so)') || true
    [ -z "$foreign" ] || fail "it requires: $foreign"
    [[ $(rpm -qp --provides "$package") != *.so* ]] || fail "it offers its libraries to other packages"
    contains "$(rpm -qp --scripts "$package")" 'systemctl stop memherd.service memherd-restore.service'
    rpm2cpio "$package" | (cd "$SCRATCH" && cpio --quiet -id)
    is_self_contained "$SCRATCH/usr"
    contains "$(<"$SCRATCH/usr/lib/systemd/system/memherd.service")" 'ExecStart=/usr/bin/memherd run'
}

case_install_and_uninstall() {
    local root="$SCRATCH/a b"
    install_into "$root" PREFIX=/opt/x install
    "$root/opt/x/bin/memherd" check-config --quiet "$root/etc/memherd/memherd.conf"
    contains "$(<"$root/opt/x/lib/systemd/system/memherd.service")" 'ExecStart=/opt/x/bin/memherd run'
    echo edited >"$root/etc/memherd/memherd.conf"
    install_into "$root" PREFIX=/opt/x install-numad
    [ "$(<"$root/etc/memherd/memherd.conf")" = edited ] || fail "the configuration was overwritten"
    [ "$(readlink "$root/usr/bin/numad")" = /opt/x/bin/memherd ] || fail "there is no numad"
    install_into "$root" PREFIX=/opt/x uninstall
    [ "$(find "$root" ! -type d -printf %P)" = etc/memherd/memherd.conf ] || fail "left: $(find "$root" ! -type d)"
}

case_real_numad_stays() {
    mkdir -p "$SCRATCH/usr/bin"
    echo real >"$SCRATCH/usr/bin/numad"
    ! install_into "$SCRATCH" install-numad || fail "install-numad did not refuse"
    install_into "$SCRATCH" uninstall
    [ "$(<"$SCRATCH/usr/bin/numad")" = real ] || fail "the real numad has gone"
}

case_unit_is_hardened() {
    local unit
    for unit in memherd-restore.service memherd-standby.service memherd.service; do
        sed "s|@BINDIR@|$BUILD|" packaging/$unit.in >"$SCRATCH/$unit"
        systemd-analyze security --offline=true --threshold=40 "$SCRATCH/$unit" | tail -n 1
    done
}

# completions WORD...: of the last one.
completions() {
    COMP_WORDS=(memherd "$@") COMP_CWORD=$#
    _memherd memherd
    echo "${COMPREPLY[*]}"
}

case_completion() {
    # shellcheck source=../../packaging/completion.bash
    . packaging/completion.bash
    [ "$(completions res)" = 'resume restore' ] || fail "res gives: $(completions res)"
    [ "$(completions enable --)" = '--as --runtime --config' ] || fail "enable gives: $(completions enable --)"
    contains "$(completions enable x --as '')" default
    # shellcheck disable=SC2016 # it must not be run
    _memherd_offer '' <<<'$(touch "$SCRATCH/ran") x'
    [[ ! -e $SCRATCH/ran && ${COMPREPLY[0]} == '\$\(touch\ '* ]] || fail "a name is not quoted: ${COMPREPLY[*]}"
}
