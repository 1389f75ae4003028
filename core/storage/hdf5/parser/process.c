/* Asking the parser: in a child process, or in this one for a trusted file. */
#include "core/base/threads/clock.h"
#include "core/storage/hdf5/parser/child.h"
#include "core/storage/hdf5/parser/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* A child may have inherited a lock that another thread held, so one that is silent is replaced, once. */
    FIRST_WAIT_SECONDS = 20,
    LAST_WAIT_SECONDS = 3600,
};

#define SPARE_MEMORY ((size_t)4 << 30) /* that the child may add to what it inherits */

static rlim_t memory_limit(void)
{
    char pages[32] = {0};
    int descriptor = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return RLIM_INFINITY;
    bool is_known = read(descriptor, pages, sizeof pages - 1) > 0;
    close(descriptor);
    return is_known ? strtoull(pages, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE) + SPARE_MEMORY
                    : RLIM_INFINITY;
}

typedef struct launch {
    hdf5_call call;
    int ends[2];
    int cause;
} launch;

/* A callback, during which a thread-safe HDF5 holds its own lock. So the child's copy of the library is at
 * rest even if the program calls it from other threads. */
static herr_t fork_parser(hid_t class, const char *name, void *data)
{
    (void)class;
    (void)name;
    launch *self = data;
    hdf5_file *file = self->call.file;
    rlim_t memory = memory_limit();
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t child = fork();
    self->cause = errno;
    if (child == 0) {
        hdf5_leave(&self->call);
        hdf5_run_child(file, self->ends[1], memory);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    file->parser.process = child > 0 ? child : 0;
    return 1;
}

static bool start_parser(error_state *error, hdf5_file *file)
{
    launch self = {.call = hdf5_enter(error, file, NULL), .cause = ENOMEM};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, self.ends) == 0) {
        H5Piterate(H5P_LINK_ACCESS, NULL, fork_parser, &self);
        file->parser.socket = self.ends[0];
        close(self.ends[1]);
        if (!file->parser.process)
            close(self.ends[0]);
    } else {
        self.cause = errno;
    }
    hdf5_leave(&self.call);
    return file->parser.process ||
           FAIL(error, MR_IO_ERROR,
                "%s: cannot start a process to read it safely: %s; raise the system's limits", file->name,
                strerror(self.cause));
}

/* The program may reap its children itself, so nothing depends on an exit status. */
static bool is_running(pid_t child)
{
    siginfo_t ended = {0};
    return waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && !ended.si_pid;
}

static void end_parser(hdf5_file *file, bool by_force)
{
    pid_t child = file->parser.process;
    if (!child)
        return;
    if (by_force && is_running(child))
        kill(child, SIGKILL);
    shutdown(file->parser.socket, SHUT_RDWR);
    close(file->parser.socket);
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    file->parser.process = 0;
}

/* The socket need not close with the child, since the program may have forked at the same moment. */
static bool receive_all(const hdf5_file *file, void *bytes, size_t size, double deadline)
{
    for (bool was_running = true; size;) {
        if (poll(&(struct pollfd){.fd = file->parser.socket, .events = POLLIN}, 1, 500) <= 0) {
            if (!was_running || clock_seconds() >= deadline)
                return false;
            was_running = is_running(file->parser.process);
            continue;
        }
        ssize_t got = recv(file->parser.socket, bytes, size, MSG_DONTWAIT);
        if (got <= 0)
            return false;
        bytes = (char *)bytes + got;
        size -= (size_t)got;
    }
    return true;
}

/* Returns false without an error if no sound reply came. */
static bool receive_answer(error_state *error, const hdf5_file *file, double deadline, hdf5_answer *answer)
{
    hdf5_reply head;
    if (!receive_all(file, &head, sizeof head, deadline) || head.size > SPARE_MEMORY)
        return false;
    char *bytes = memory_resize(error, NULL, head.size + 1, 1);
    if (bytes && receive_all(file, bytes, head.size, deadline)) {
        bytes[head.size] = '\0';
        if (head.code == MR_OK) {
            *answer = (hdf5_answer){bytes, head.size};
            return true;
        }
        if (head.code == MR_BAD_DATA || head.code == MR_UNSUPPORTED || head.code == MR_IO_ERROR ||
            head.code == MR_OUT_OF_MEMORY)
            error_set(error, (mr_status)head.code, "%s", bytes);
    }
    memory_free(bytes);
    return false;
}

static bool ask_child(error_state *error, hdf5_file *file, hdf5_question question, const char *path,
                      double deadline, hdf5_answer *answer)
{
    if (!file->parser.process && !start_parser(error, file))
        return false;
    hdf5_request asked = {question, strlen(path) + 1};
    if (hdf5_send(file->parser.socket, &asked, sizeof asked)) /* if not, the child may still have said why */
        hdf5_send(file->parser.socket, path, asked.size);
    bool answered = receive_answer(error, file, deadline, answer);
    if (!answered || question.topic != HDF5_ROWS)
        end_parser(file, !answered);
    return answered;
}

static bool answer_here(error_state *error, hdf5_file *file, hdf5_question question, const char *path,
                        hdf5_answer *answer)
{
    hdf5_session session;
    bool answered = hdf5_session_open(&session, error, file) && hdf5_session_answer(&session, question, path);
    hdf5_session_close(&session);
    *answer = session.answer;
    if (!answered)
        memory_free(session.answer.bytes);
    return answered;
}

bool hdf5_ask(error_state *error, hdf5_file *file, hdf5_question question, const char *path,
              hdf5_answer *answer)
{
    if (file->is_trusted)
        return answer_here(error, file, question, path, answer);
    pthread_mutex_lock(&file->parser.lock);
    double deadline = clock_seconds() + FIRST_WAIT_SECONDS;
    bool answered = ask_child(error, file, question, path, deadline, answer) ||
                    (!error->code && clock_seconds() >= deadline &&
                     ask_child(error, file, question, path, clock_seconds() + LAST_WAIT_SECONDS, answer));
    pthread_mutex_unlock(&file->parser.lock);
    return answered || hdf5_damaged(error, file, "it made HDF5 crash or hang");
}

void hdf5_stop_parser(hdf5_file *file)
{
    pthread_mutex_lock(&file->parser.lock);
    end_parser(file, false);
    pthread_mutex_unlock(&file->parser.lock);
}
