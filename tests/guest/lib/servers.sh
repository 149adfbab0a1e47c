# shellcheck shell=bash
# Debian's servers, from the packages that a "# Needs:" line has had unpacked. This does what their scripts would.

# install_files PACKAGE [FOLDER...]: the folders are mounted, since a copy would take the guest's memory.
install_files() {
    local folder
    printf './%s\n' usr/share/{doc,man,locale} etc/init.d "${@:2}" |
        tar -C "$PROGRAMS/$1/" -c --exclude-from=- . | tar -C / -x --keep-directory-symlink
    for folder in "${@:2}"; do
        mkdir -p "/$folder"
        mount --bind "$PROGRAMS/$1/$folder" "/$folder"
    done
}

# add_user NAME ID: the host may have it already.
add_user() {
    [[ $'\n'$(</etc/passwd) != *$'\n'$1:* ]] || return 0
    echo "$1:x:$2:$2::/:/bin/false" >>/etc/passwd
    echo "$1:x:$2:" >>/etc/group
}

install_redis() {
    install_files redis
    add_user redis 64123
    echo 'save ""' >>/etc/redis/redis.conf
    install -d -o redis -g redis /var/lib/redis /var/log/redis
    chown -R redis: /etc/redis
}

# install_postgresql FOLDER: with one cluster there, whose unit is then in `postgresql_unit`.
install_postgresql() {
    local version
    install_files postgresql usr/lib/postgresql usr/share/postgresql
    add_user postgres 64124
    mkdir -p /etc/postgresql
    mount -t tmpfs -o mode=755 none /etc/postgresql
    install -d -o postgres -g postgres /run/postgresql /var/log/postgresql "$1"
    version=$(ls /usr/lib/postgresql)
    # The JIT's libraries have not been unpacked.
    pg_createcluster --locale C -d "$1" -o ssl=off -o jit=off "$version" main -- --no-sync -A trust --wal-segsize 1 >/dev/null
    # shellcheck disable=SC2034 # for the caller
    postgresql_unit=postgresql@$version-main.service
    PATH=/usr/lib/postgresql/$version/bin:$PATH
    export PGUSER=postgres
}

install_java() {
    local programs
    install_files java usr/lib/jvm
    programs=(/usr/lib/jvm/java-[0-9]*/bin/java)
    ln -sf "${programs[0]}" /usr/bin/java
}
