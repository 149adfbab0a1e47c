#include "memherd/kernel/policies.h"
#include "memherd/kernel/failure.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/bpf.h>
#include <linux/magic.h>
#include <numaif.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TASK_INTERRUPTIBLE 1
#define RECORD_BYTES ((int)sizeof(struct mh_memory_policy))
#define BATCH_RECORDS 64
#define ON_STACK(member) ((int)offsetof(struct mh_memory_policy, member) - RECORD_BYTES)

static int bpf(enum bpf_cmd command, union bpf_attr *attributes)
{
    int fd = (int)syscall(SYS_bpf, command, attributes, sizeof(*attributes));
    return fd < 0 ? -errno : fd;
}

/* Also within nameless structs and unions. Returns its offset in bytes, or -1. */
static int find_member(const struct btf *btf, uint32_t type_id, const char *name, int64_t *size)
{
    struct part {
        uint32_t type_id;
        int offset;
    };
    MH_AUTO(mh_array_freep) MH_ARRAY(struct part) parts = { 0 };
    MH_PUSH(parts, (struct part){ type_id, 0 });
    for (size_t done = 0; done < parts.count; done++) {
        const struct btf_type *type = btf__type_by_id(btf, parts.items[done].type_id);
        for (uint32_t i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
            const struct btf_member *member = &btf_members(type)[i];
            int offset = parts.items[done].offset + (int)(btf_member_bit_offset(type, i) / 8);
            if (!member->name_off) {
                MH_PUSH(parts, (struct part){ member->type, offset });
            } else if (!strcmp(btf__name_by_offset(btf, member->name_off), name)) {
                *size = btf__resolve_size(btf, member->type);
                return offset;
            }
        }
    }
    return -1;
}

struct program {
    const struct btf *btf;
    MH_ARRAY(struct bpf_insn) code;
    bool lacks_member;
};

static int offset_of(struct program *program, const char *type, const char *name, int64_t *size)
{
    int id = btf__find_by_name_kind(program->btf, type, BTF_KIND_STRUCT);
    int offset = id < 0 ? -1 : find_member(program->btf, (uint32_t)id, name, size);
    program->lacks_member |= offset < 0 || offset > INT16_MAX;
    return offset;
}

static void emit(struct program *program, int code, unsigned to, unsigned from, int offset, int constant)
{
    MH_PUSH(program->code,
            (struct bpf_insn){ (uint8_t)code, to & 0xf, from & 0xf, (int16_t)offset, constant });
}

static void load_member(struct program *program, unsigned to, unsigned from, const char *type,
                        const char *name)
{
    int64_t size = 0;
    int offset = offset_of(program, type, name, &size);
    emit(program, BPF_LDX | BPF_MEM | (size == 2 ? BPF_H : size == 4 ? BPF_W : BPF_DW), to, from, offset, 0);
}

static void store(struct program *program, int place, unsigned from)
{
    emit(program, BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, from, place, 0);
}

static void end(struct program *program)
{
    emit(program, BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0);
    emit(program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

/* Ends the program unless the test holds. */
static void require(struct program *program, unsigned value, int test, int constant)
{
    emit(program, BPF_JMP | test | BPF_K, value, 0, 2, constant);
    end(program);
}

/* Returns the jump, for the place where it is to land. */
static size_t jump_if(struct program *program, unsigned value, int test, int constant)
{
    emit(program, BPF_JMP | test | BPF_K, value, 0, 0, constant);
    return program->code.count - 1;
}

static size_t jump_if_both(struct program *program, unsigned left, int test, unsigned right)
{
    emit(program, BPF_JMP | test | BPF_X, left, right, 0, 0);
    return program->code.count - 1;
}

static void land(struct program *program, size_t jump)
{
    program->code.items[jump].off = (int16_t)(program->code.count - jump - 1);
}

static void follow(struct program *program, unsigned to, unsigned from, const char *type, const char *name)
{
    load_member(program, to, from, type, name);
    require(program, to, BPF_JNE, 0);
}

static void point_at(struct program *program, unsigned to, unsigned from, int offset)
{
    emit(program, BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0);
    emit(program, BPF_ALU64 | BPF_ADD, to, 0, 0, offset);
}

/* These outlast a call. */
enum {
    CONTEXT = BPF_REG_6,
    OBJECT,
    POINTER,
    VALUE
};

static void store_nodes(struct program *program, unsigned from, const char *type, const char *name)
{
    int64_t size = 0;
    int nodes = offset_of(program, type, name, &size);
    for (int at = 0; at < MH_MIN(size, MH_MAX_NODES / 8); at += 8) {
        emit(program, BPF_LDX | BPF_MEM | BPF_DW, VALUE, from, nodes + at, 0);
        store(program, ON_STACK(node_words) + at, VALUE);
    }
}

/* The one at POINTER. */
static void store_policy(struct program *program)
{
    load_member(program, VALUE, POINTER, "mempolicy", "mode");
    store(program, ON_STACK(mode), VALUE);
    store_nodes(program, POINTER, "mempolicy", "nodes");
}

static void describe_thread(struct program *program)
{
    follow(program, POINTER, OBJECT, "task_struct", "mempolicy");
    store_policy(program);
}

/* Ends the program for a thread whose cpuset is that of another, which lives and is its process's first. */
static void require_own_cpuset(struct program *program)
{
    load_member(program, POINTER, OBJECT, "task_struct", "group_leader");
    size_t is_first = jump_if_both(program, POINTER, BPF_JEQ, OBJECT);
    load_member(program, VALUE, POINTER, "task_struct", "mm");
    size_t is_orphan = jump_if(program, VALUE, BPF_JEQ, 0);
    load_member(program, POINTER, POINTER, "task_struct", "cgroups");
    load_member(program, VALUE, OBJECT, "task_struct", "cgroups");
    size_t is_apart = jump_if_both(program, POINTER, BPF_JNE, VALUE);
    end(program);
    land(program, is_first);
    land(program, is_orphan);
    land(program, is_apart);
}

static void describe_binding(struct program *program)
{
    follow(program, POINTER, OBJECT, "task_struct", "mm");
    load_member(program, VALUE, OBJECT, "task_struct", "__state");
    size_t is_asleep = jump_if(program, VALUE, BPF_JSET, TASK_INTERRUPTIBLE);
    load_member(program, VALUE, OBJECT, "task_struct", "tgid");
    store(program, ON_STACK(pid), VALUE);
    load_member(program, VALUE, OBJECT, "task_struct", "pid");
    store(program, ON_STACK(tid), VALUE);
    land(program, is_asleep);

    load_member(program, POINTER, OBJECT, "task_struct", "mempolicy");
    size_t has_none = jump_if(program, POINTER, BPF_JEQ, 0);
    load_member(program, VALUE, POINTER, "mempolicy", "mode");
    size_t is_loose = jump_if(program, VALUE, BPF_JNE, MPOL_BIND);
    store_policy(program);
    size_t is_done = jump_if(program, 0, BPF_JA, 0);
    land(program, has_none);
    land(program, is_loose);
    emit(program, BPF_LDX | BPF_MEM | BPF_DW, VALUE, BPF_REG_10, ON_STACK(tid), 0);
    size_t is_awake = jump_if(program, VALUE, BPF_JNE, 0);
    require_own_cpuset(program);
    land(program, is_awake);
    emit(program, BPF_ALU64 | BPF_MOV | BPF_K, VALUE, 0, 0, MPOL_BIND);
    store(program, ON_STACK(mode), VALUE);
    store_nodes(program, OBJECT, "task_struct", "mems_allowed");
    land(program, is_done);
}

/* A file in tmpfs keeps the policies that anyone has given its parts, in a tree that lies before its inode.
 */
static void require_shared_policy(struct program *program)
{
    follow(program, POINTER, OBJECT, "vm_area_struct", "vm_file");
    follow(program, POINTER, POINTER, "file", "f_inode");
    follow(program, VALUE, POINTER, "inode", "i_sb");
    load_member(program, VALUE, VALUE, "super_block", "s_magic");
    require(program, VALUE, BPF_JEQ, TMPFS_MAGIC);
    int64_t size = 0;
    int root = offset_of(program, "shmem_inode_info", "policy", &size) +
               offset_of(program, "shared_policy", "root", &size) -
               offset_of(program, "shmem_inode_info", "vfs_inode", &size);
    point_at(program, BPF_REG_1, BPF_REG_10, ON_STACK(start));
    emit(program, BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, 0, 0, sizeof(uint64_t));
    point_at(program, BPF_REG_3, POINTER, root);
    emit(program, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_probe_read_kernel);
    emit(program, BPF_LDX | BPF_MEM | BPF_DW, VALUE, BPF_REG_10, ON_STACK(start), 0);
    require(program, VALUE, BPF_JNE, 0);
}

static void describe_mapping(struct program *program)
{
    load_member(program, POINTER, OBJECT, "vm_area_struct", "vm_policy");
    size_t has_own = jump_if(program, POINTER, BPF_JNE, 0);
    require_shared_policy(program);
    size_t is_shared = jump_if(program, 0, BPF_JA, 0);
    land(program, has_own);
    store_policy(program);
    land(program, is_shared);
    load_member(program, VALUE, OBJECT, "vm_area_struct", "vm_start");
    store(program, ON_STACK(start), VALUE);
}

static struct iterator {
    const char *name;   /* of its function and of its context */
    const char *object; /* the member of the context */
    void (*describe)(struct program *);
    int fd;
} iterators[] = {
    [MH_OF_MAPPINGS] = { "task_vma", "vma", describe_mapping, -1 },
    [MH_OF_THREAD] = { "task", "task", describe_thread, -1 },
    [MH_OF_HOST] = { "task", "task", describe_binding, -1 },
};

/* For an object that has a policy, it fills a record on its stack and writes that out. */
static void write_program(struct program *program, const struct iterator *iterator)
{
    MH_AUTO(mh_freep) char *context = mh_format("bpf_iter__%s", iterator->name);
    emit(program, BPF_ALU64 | BPF_MOV | BPF_X, CONTEXT, BPF_REG_1, 0, 0);
    follow(program, OBJECT, CONTEXT, context, iterator->object);
    emit(program, BPF_ALU64 | BPF_MOV | BPF_K, VALUE, 0, 0, 0);
    for (int place = -RECORD_BYTES; place < 0; place += 8)
        store(program, place, VALUE);
    iterator->describe(program);

    load_member(program, BPF_REG_1, CONTEXT, context, "meta");
    load_member(program, BPF_REG_1, BPF_REG_1, "bpf_iter_meta", "seq");
    point_at(program, BPF_REG_2, BPF_REG_10, -RECORD_BYTES);
    emit(program, BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, 0, 0, RECORD_BYTES);
    emit(program, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_seq_write);
    end(program);
}

static int load_program(const struct btf *btf, const struct iterator *iterator)
{
    struct program program = { .btf = btf };
    write_program(&program, iterator);
    MH_AUTO(mh_freep) char *function = mh_format("bpf_iter_%s", iterator->name);
    int function_id = btf__find_by_name_kind(btf, function, BTF_KIND_FUNC);
    union bpf_attr attributes;
    memset(&attributes, 0, sizeof(attributes));
    attributes.prog_type = BPF_PROG_TYPE_TRACING;
    attributes.expected_attach_type = BPF_TRACE_ITER;
    attributes.attach_btf_id = (uint32_t)function_id;
    attributes.insns = (uintptr_t)program.code.items;
    attributes.insn_cnt = (uint32_t)program.code.count;
    attributes.license = (uintptr_t) "Dual MIT/GPL";
    strcpy(attributes.prog_name, "memherd");
    int fd = function_id < 0 || program.lacks_member ? -EOPNOTSUPP : bpf(BPF_PROG_LOAD, &attributes);
    MH_CLEAR(program.code);
    return fd;
}

static int load_programs(void)
{
    struct btf *btf = btf__parse_raw("/sys/kernel/btf/vmlinux");
    int r = (int)libbpf_get_error(btf);
    if (r < 0)
        return r;
    /* A kernel without this would ignore the choice of a task, and go over all of them. */
    r = btf__find_by_name_kind(btf, "bpf_iter_task_type", BTF_KIND_ENUM);
    for (size_t i = 0; r >= 0 && i < MH_COUNT(iterators); i++)
        r = iterators[i].fd = iterators[i].fd < 0 ? load_program(btf, &iterators[i]) : iterators[i].fd;
    btf__free(btf);
    return MH_MIN(r, 0);
}

/* Only a passing failure is tried again. */
int mh_policies_prepare(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int result = -EAGAIN;
    pthread_mutex_lock(&lock);
    int r = result = mh_failure(result) ? load_programs() : result;
    pthread_mutex_unlock(&lock);
    return r == 0 || mh_failure(r) ? r : -EOPNOTSUPP;
}

static int open_iterator(pid_t id, enum mh_policies_of what)
{
    /* The headers of older systems lack this part of bpf_iter_link_info. */
    struct {
        pid_t tid, pid;
    } task = { what == MH_OF_ALL_THREADS ? 0 : id, what == MH_OF_ALL_THREADS ? id : 0 };
    union bpf_attr attributes;
    memset(&attributes, 0, sizeof(attributes));
    attributes.link_create.prog_fd = (uint32_t)iterators[what == MH_OF_ALL_THREADS ? MH_OF_THREAD : what].fd;
    attributes.link_create.attach_type = BPF_TRACE_ITER;
    attributes.link_create.iter_info = (uintptr_t)&task;
    attributes.link_create.iter_info_len = sizeof(task);
    MH_AUTO(mh_close_fd) int link_fd = bpf(BPF_LINK_CREATE, &attributes);
    memset(&attributes, 0, sizeof(attributes));
    attributes.iter_create.link_fd = (uint32_t)link_fd;
    return link_fd < 0 ? link_fd : bpf(BPF_ITER_CREATE, &attributes);
}

int mh_policies_read(pid_t id, enum mh_policies_of what, struct mh_memory_policies *policies)
{
    int r = mh_policies_prepare();
    MH_AUTO(mh_close_fd) int fd = r < 0 ? r : open_iterator(id, what);
    if (fd < 0)
        return fd;
    for (;;) {
        struct mh_memory_policy batch[BATCH_RECORDS];
        ssize_t length = read(fd, batch, sizeof(batch));
        /* The kernel takes a break after a million objects that gave nothing. */
        if (length < 0 && errno == EAGAIN)
            continue;
        if (length <= 0)
            return length < 0 ? -errno : 0;
        for (ssize_t i = 0; i < length / RECORD_BYTES; i++)
            MH_PUSH(policies->list, batch[i]);
    }
}
