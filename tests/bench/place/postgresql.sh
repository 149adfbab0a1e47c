# shellcheck shell=bash
# PostgreSQL with a table of 320 MB in its shared buffers, which pgbench reads in random ranges.

PG_ROWS=40960 # one to a page
PG_RANGE=200

pg_sql() {
    "$PG_BIN/psql" -XqAt -v ON_ERROR_STOP=1 "$@"
}

# The server refuses to run as root, and another user may have no way into the cache.
pg_unpack() {
    local root=$CACHE/bench/postgresql bin
    if [ -n "${MEMHERD_LAB-}" ]; then
        mkdir /run/postgresql-root
        mount --bind "$root" /run/postgresql-root
        root=/run/postgresql-root
    else
        cp -R "$root" "$SCRATCH/root"
        root=$SCRATCH/root
    fi
    bin=("$root"/usr/lib/postgresql/*/bin)
    PG_BIN=${bin[0]}
    LD_LIBRARY_PATH=$(library_path "$root")
    export LD_LIBRARY_PATH PGHOST=$SCRATCH/data PGUSER=bench PGDATABASE=postgres
    tar -C "$SCRATCH" -xf "$root/cluster.tar"
    chown -R 65534:65534 "$SCRATCH/data"
}

# Each part of the table is first touched by a session on another node. The pins end with them.
pg_load_part() {
    local part=$((PG_ROWS / ${#NODES[@]} + 1))
    {
        if ! is_pinned; then
            printf '%s\n' 'SELECT pg_backend_pid() AS pid \gset' '\setenv BACKEND :pid' \
                "\\! taskset -pc $(node_cpus "${NODES[$1]}") \$BACKEND >/dev/null"
        fi
        echo "INSERT INTO items SELECT id, repeat('x', 500) FROM generate_series($1 * $part, ($1 + 1) * $part - 1) id"
    } | pg_sql
}

scene postgresql 'PostgreSQL under pgbench' guest='--node-memory 1280' needs=postgresql
scene_postgresql() {
    local i
    pg_unpack
    bind_if_pinned 0
    start_server postgresql "${BIND[@]}" "${AS_NOBODY[@]}" env -C / "$PG_BIN/postgres" -D "$SCRATCH/data" \
        -k "$PGHOST" -c listen_addresses= -c shared_buffers=384MB -c huge_pages=off -c fsync=off -c jit=off \
        -c autovacuum=off -c bgwriter_lru_maxpages=0 -c dynamic_shared_memory_type=mmap \
        -c max_parallel_workers_per_gather=0 -c enable_seqscan=off -c enable_bitmapscan=off
    await 60 "$PG_BIN/pg_isready" -q || die "PostgreSQL did not start"
    pg_sql -c 'CREATE UNLOGGED TABLE items (id int PRIMARY KEY, body text) WITH (fillfactor = 10)'
    for i in "${!NODES[@]}"; do pg_load_part "$i"; done

    printf '%s\n' "\\set id random(-$PG_RANGE, $PG_ROWS)" \
        "SELECT sum(octet_length(body)) FROM items WHERE id BETWEEN :id AND :id + $PG_RANGE" >"$SCRATCH/read.sql"
    start_tool pgbench "$PG_BIN/pgbench" -n -M prepared -c "$CPUS_PER_NODE" -T 86400 -f "$SCRATCH/read.sql"
    watch_server postgresql
}

counters_postgresql() {
    echo "operations=$(pg_sql -c 'SELECT sum(xact_commit) FROM pg_stat_database')"
}
