#include "sites.h"
#include "memherd/base/clock.h"
#include "memherd/base/util.h"

#include <ctype.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FRAMES = 7,
    MOST_SITES = 8192,
    /* Of the sites that have not failed yet, one in so many is chosen when it comes up. */
    CHOICE = 8,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *memory, *failures, *acts;
static uint64_t sites[MOST_SITES];
static size_t site_count;
static uint64_t window_usec, failing_site, failing_until_usec, seed, moments_left;
/* It is the one to die, also at a change that its child makes. */
static pid_t daemon_pid;
static bool fails_once, is_spent;
static atomic_bool spares_start;

static uint64_t number_of(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : 0;
}

static FILE *open_record(const char *suffix)
{
    MH_AUTO(mh_freep) char *path = mh_format("%s%s", getenv("FAULTS"), suffix);
    FILE *file = fopen(path, "a+e");
    if (!file)
        abort();
    setvbuf(file, NULL, _IONBF, 0);
    return file;
}

static void check_descriptors(void)
{
    fclose(memory), fclose(failures), fclose(acts);
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        if (fcntl(fd, F_GETFD) > 0) {
            MH_AUTO(mh_freep) char *link = mh_format("/proc/self/fd/%d", fd);
            char target[256] = "";
            fprintf(stderr, "descriptor %d has leaked: %s\n", fd,
                    readlink(link, target, sizeof(target) - 1) < 0 ? "?" : target);
            _exit(24);
        }
}

__attribute__((constructor)) static void start(void)
{
    moments_left = number_of("KILL_AT");
    daemon_pid = getpid();
    if (!getenv("FAULTS"))
        return;
    window_usec = number_of("FAULT_MS") * MH_MSEC;
    seed = number_of("FAULT_SEED");
    fails_once = number_of("FAULT_ONCE");
    spares_start = number_of("FAULT_LATE");
    memory = open_record("");
    failures = open_record(".log");
    acts = open_record(".acts");
    site_count = fread(sites, sizeof(*sites), MOST_SITES, memory);
    atexit(check_descriptors);
}

static uint64_t name_site(const char *call, const char *file)
{
    void *frames[FRAMES] = { 0 };
    backtrace(frames, FRAMES);
    uint64_t site = 0;
    for (size_t i = 0; i < FRAMES; i++)
        site = mh_hash(site) ^ (uint64_t)((char *)frames[i] < (char *)&environ ? (uintptr_t)frames[i] : 0);
    const char *name = strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
    for (; *name; name++)
        site = isdigit((unsigned char)*name) ? site : mh_hash(site) ^ (unsigned char)*name;
    return mh_hash(site) ^ (unsigned char)*call;
}

static bool is_chosen(uint64_t site)
{
    if (window_usec && mh_now_usec() < failing_until_usec + window_usec / 4)
        return false;
    for (size_t i = 0; i < site_count; i++)
        if (sites[i] == site)
            return false;
    return !is_spent && site_count < MOST_SITES && (!window_usec || mh_hash(++seed) % CHOICE == 0);
}

bool site_fails(const char *call, const char *file)
{
    if (spares_start && gettid() != getpid())
        spares_start = false;
    if (!memory || spares_start)
        return false;
    int saved_errno = errno;
    uint64_t site = name_site(call, file);
    pthread_mutex_lock(&lock);
    bool fails = site == failing_site && mh_now_usec() < failing_until_usec;
    if (!fails && is_chosen(site)) {
        sites[site_count++] = failing_site = site;
        failing_until_usec = window_usec ? mh_now_usec() + window_usec : 0;
        is_spent = fails_once;
        fwrite(&site, sizeof(site), 1, memory);
        fprintf(failures, "%s %s\n", call, file);
        fails = true;
    }
    pthread_mutex_unlock(&lock);
    errno = !fails ? saved_errno : strncmp(call, "open", 4) ? EIO : EMFILE;
    return fails;
}

void site_acts(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (acts)
        vdprintf(fileno(acts), format, args);
    va_end(args);
}

void site_may_die(void)
{
    if (moments_left && !--moments_left)
        kill(daemon_pid, SIGKILL);
}
