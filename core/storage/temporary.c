/* Temporary files: their names, and telling those in use from what a dead process left. */
#include "core/storage/temporary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A name is TARGET.PROCESS-START-KERNEL-VIEW-RANDOM and this. */
#define SUFFIX ".millrace-partial"

enum {
    LONGEST_STEM = 64, /* of the target's name: some file systems allow only 143 bytes in all */
    MOST_ATTEMPTS = 100,
    ABANDONED_SECONDS = 3600, /* without a change, for a file whose maker is out of sight */
};

/* A process. What is not known is zero. */
typedef struct maker {
    unsigned process;
    unsigned start;  /* its time, since numbers are used again */
    unsigned kernel; /* differs for each host and boot */
    unsigned view;   /* of processes, which differs for each container */
} maker;

static bool read_line(const char *path, char *line, size_t size)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    ssize_t length = read(descriptor, line, size - 1);
    close(descriptor);
    line[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* Fills in the number and the start of a process that is still running. */
static bool read_process(const char *path, maker *found)
{
    char line[1024];
    const char *field = read_line(path, line, sizeof line) ? strrchr(line, ')') : NULL;
    if (!field || strncmp(field, ") Z", 3) == 0)
        return false;
    for (int number = 2; field && number < 22; number++) /* see proc(5) */
        field = strchr(field + 1, ' ');
    found->process = (unsigned)strtoul(line, NULL, 10);
    found->start = field ? (unsigned)strtoull(field, NULL, 10) : 0;
    return true;
}

static maker this_process(void)
{
    maker self = {0};
    char boot[9];
    struct stat view;
    if (read_process("/proc/self/stat", &self) && stat("/proc/self", &view) == 0 &&
        read_line("/proc/sys/kernel/random/boot_id", boot, sizeof boot)) {
        self.kernel = (unsigned)strtoul(boot, NULL, 16);
        self.view = (unsigned)view.st_dev;
    }
    return self;
}

static bool is_running(maker other)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/stat", other.process);
    maker found;
    if (read_process(path, &found))
        return !other.start || found.start == other.start;
    return !file_exists(path) && kill((pid_t)other.process, 0) != 0 &&
           errno == EPERM; /* it is hidden from us */
}

/* Returns how many fields the name has: none if it is not a temporary file's. */
static int parse_name(const char *name, maker *found)
{
    *found = (maker){0};
    size_t length = strlen(name);
    if (length <= strlen(SUFFIX) || strcmp(name + length - strlen(SUFFIX), SUFFIX) != 0)
        return 0;
    const char *tag = memrchr(name, '.', length - strlen(SUFFIX));
    if (!tag || tag[1] < '0' || tag[1] > '9' ||
        strcmp(tag + 1 + strspn(tag + 1, "0123456789abcdef-"), SUFFIX) != 0)
        return 0;
    return sscanf(tag, ".%u-%x-%x-%x", &found->process, &found->start, &found->kernel, &found->view);
}

bool file_is_temporary(const char *name)
{
    return parse_name(name, &(maker){0}) > 0;
}

static bool choose_name(const char *target, maker self, char path[PATH_MAX])
{
    const char *name = basename(target);
    size_t stem = strnlen(name, LONGEST_STEM);
    while (stem && (name[stem] & 0xc0) == 0x80) /* inside a character */
        stem--;
    unsigned random = 0;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) < 0)
        random = (unsigned)clock();
    int length = snprintf(path, PATH_MAX, "%.*s.%07u-%08x-%08x-%04x-%08x" SUFFIX, (int)(name + stem - target),
                          target, self.process, self.start, self.kernel, self.view, random);
    errno = ENAMETOOLONG;
    return length < PATH_MAX;
}

/* False if a sweep came between the file's creation and its lock. A file system may have no locks. */
static bool hold(int descriptor)
{
    if (fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0)
        return errno != EAGAIN && errno != EACCES;
    struct stat status;
    return fstat(descriptor, &status) != 0 || status.st_nlink > 0;
}

int temporary_create(const char *target, mode_t mode, char path[PATH_MAX])
{
    maker self = this_process();
    for (int attempt = 0; attempt < MOST_ATTEMPTS && choose_name(target, self, path); attempt++) {
        int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (descriptor < 0 ? errno != EEXIST : hold(descriptor))
            return descriptor;
        if (descriptor >= 0) {
            unlink(path);
            close(descriptor);
        }
    }
    return -1;
}

/* A free lock proves nothing about another host, since some file systems keep their locks on each host. */
static temporary_state judge(int descriptor, const char *name, int seconds)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return TEMPORARY_IN_USE;
    bool is_free = fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0;
    if (!is_free && (errno == EAGAIN || errno == EACCES))
        return TEMPORARY_IN_USE;
    maker other, self = this_process();
    bool names_no_host = parse_name(name, &other) == 1;
    bool is_this_host = self.kernel && other.kernel == self.kernel;
    if (names_no_host || (is_this_host && other.view == self.view))
        return is_running(other) ? TEMPORARY_IN_USE : TEMPORARY_ABANDONED;
    return (is_this_host && is_free) || time(NULL) - status.st_mtime > seconds ? TEMPORARY_ABANDONED
                                                                               : TEMPORARY_RECENT;
}

static bool discard_folder_of(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s" TEMPORARY_FOLDER_SUFFIX, folder, name) >= PATH_MAX ||
           folder_discard(path);
}

static temporary_state visit(const char *folder, const char *prefix, const char *except, int seconds,
                             bool removes)
{
    temporary_state liveliest = TEMPORARY_ABANDONED;
    DIR *entries = opendir(folder);
    if (!entries)
        return liveliest;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        const char *name = entry->d_name;
        if (!file_is_temporary(name) || strncmp(name, prefix, strlen(prefix)) != 0 ||
            strcmp(name, except) == 0)
            continue;
        int descriptor = openat(dirfd(entries), name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (descriptor < 0)
            continue;
        temporary_state state = judge(descriptor, name, seconds);
        if (removes && state == TEMPORARY_ABANDONED && discard_folder_of(folder, name))
            unlinkat(dirfd(entries), name, 0);
        close(descriptor);
        liveliest = state > liveliest ? state : liveliest;
    }
    closedir(entries);
    return liveliest;
}

temporary_state temporary_survey(const char *folder, const char *prefix, const char *except, int seconds)
{
    return visit(folder, prefix, except, seconds, false);
}

void temporary_sweep(const char *folder)
{
    visit(folder, "", "", ABANDONED_SECONDS, true);
}
