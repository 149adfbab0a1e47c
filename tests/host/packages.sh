# shellcheck shell=bash
# The packages, `make install` and the unit file.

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
    for unit in memherd-restore.service memherd.service; do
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
