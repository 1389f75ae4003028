/* One writer for a folder: by the system's lock, or by a claim where the file system has no locks.
 *
 * A claim is a temporary file, so on its maker's host it ends with its process. For other hosts to see that
 * it is alive, a thread keeps touching it. */
#include "core/storage/lock.h"

#include "core/base/threads/clock.h"
#include "core/base/threads/pool.h"
#include "core/storage/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_NAME ".lock"
#define RETRY_SECONDS 0.05
#define SETTLING_SECONDS 0.5 /* for one of two claims that were made at once to be withdrawn */

enum {
    TOUCH_MILLISECONDS = 2000,
    CLAIM_SECONDS = 30, /* after its last touch; also allows for clocks that differ */
};

typedef struct claim {
    int descriptor;
    int holder; /* a socket, whose other end is the lock */
    char path[PATH_MAX];
} claim;

static void withdraw(const claim *self)
{
    close(self->descriptor);
    unlink(self->path);
}

static void *keep_claim(void *argument)
{
    claim *self = argument;
    while (poll(&(struct pollfd){.fd = self->holder, .events = POLLIN}, 1, TOUCH_MILLISECONDS) <= 0)
        futimens(self->descriptor, NULL);
    withdraw(self);
    int holder = self->holder;
    memory_free(self);
    close(holder);
    return NULL;
}

/* On success the thread owns the claim. */
static int start_keeping(error_state *error, claim *self)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        file_fail(error, self->path, "keep this lock");
        return -1;
    }
    self->holder = ends[1];
    pthread_t thread;
    if (thread_start(error, &thread, keep_claim, self)) {
        pthread_detach(thread);
        return ends[0];
    }
    close(ends[0]);
    close(ends[1]);
    return -1;
}

/* Each claims first and looks for rivals afterwards, so two cannot both find none. A rival on another host
 * may be dead, which shows only when its claim runs out. */
static bool stake(error_state *error, claim *self, const char *folder, const char *path, double patience)
{
    for (double start = clock_seconds();; clock_sleep(RETRY_SECONDS * (1 + gettid() % 7 / 7.0))) {
        self->descriptor = temporary_create(path, 0666, self->path);
        if (self->descriptor < 0)
            return file_fail(error, folder, "write in it");
        temporary_state rival = temporary_survey(folder, LOCK_NAME, basename(self->path), CLAIM_SECONDS);
        if (rival == TEMPORARY_ABANDONED)
            return true;
        withdraw(self);
        if (clock_seconds() - start >
            patience + (rival == TEMPORARY_RECENT ? CLAIM_SECONDS + 2 : SETTLING_SECONDS))
            return false;
    }
}

static int lock_by_claim(error_state *error, const char *folder, const char *path, double patience)
{
    claim *self = memory_allocate(error, 1, sizeof *self);
    if (!self || !stake(error, self, folder, path, patience)) {
        memory_free(self);
        return error->code ? -1 : FOLDER_IS_TAKEN;
    }
    int lock = start_keeping(error, self);
    if (lock < 0) {
        withdraw(self);
        memory_free(self);
    }
    return lock;
}

static int open_lock(const char *folder, int flags, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/" LOCK_NAME, folder);
    return open(path, flags | O_CLOEXEC, 0666);
}

int folder_lock(error_state *error, const char *folder, double patience)
{
    char path[PATH_MAX];
    int descriptor = open_lock(folder, O_RDWR | O_CREAT, path);
    if (descriptor < 0) {
        file_fail(error, folder, "write in it");
        return -1;
    }
    /* This kind of lock belongs to the open file, so it also keeps out another context of this process. */
    double deadline = clock_seconds() + patience;
    while (fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0) {
        bool is_taken = errno == EAGAIN || errno == EACCES;
        if (!is_taken || clock_seconds() >= deadline) {
            close(descriptor);
            return is_taken ? FOLDER_IS_TAKEN : lock_by_claim(error, folder, path, patience);
        }
        clock_sleep(RETRY_SECONDS);
    }
    return descriptor;
}

void folder_unlock(int lock)
{
    if (lock < 0)
        return;
    if (shutdown(lock, SHUT_WR) == 0) /* a claim's thread closes its end once the claim is gone */
        while (recv(lock, &(char){0}, 1, 0) < 0 && errno == EINTR)
            continue;
    close(lock);
}

bool folder_is_locked(const char *folder)
{
    char path[PATH_MAX];
    int descriptor = open_lock(folder, O_RDONLY, path);
    if (descriptor < 0)
        return false;
    struct flock probe = {.l_type = F_RDLCK};
    bool is_locked = fcntl(descriptor, F_OFD_GETLK, &probe) == 0 && probe.l_type != F_UNLCK;
    close(descriptor);
    return is_locked || temporary_survey(folder, LOCK_NAME, "", CLAIM_SECONDS) != TEMPORARY_ABANDONED;
}
