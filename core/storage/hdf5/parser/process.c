/* Running the parser: in a child process, where a crash or a hang harms nobody, or for a trusted file in this
 * one. */
#include "core/base/threads/clock.h"
#include "core/storage/hdf5/parser/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STEP_SECONDS = 3,                  /* of processor time, and one more for each: */
    FILE_BYTES_PER_SECOND = 256 << 20, /* since one step may read a whole index */
    UNPACKED_BYTES_PER_SECOND = 4 << 20,
    /* A child may have inherited a lock that another thread held, so one that is silent is replaced, once. */
    FIRST_WAIT_SECONDS = 20,
    LAST_WAIT_SECONDS = 3600,
};

#define SPARE_MEMORY ((size_t)4 << 30) /* that the child may add to what it inherits */

/* Each is followed by `size` bytes: the path, and the answer or the error's message. */
typedef struct request {
    hdf5_question question;
    uint64_t size;
} request;

typedef struct reply {
    uint64_t code, size;
} reply;

void *hdf5_session_extend(hdf5_session *session, size_t size)
{
    hdf5_answer *answer = &session->answer;
    if (answer->size + size >= session->capacity) {
        size_t capacity = 2 * answer->size + size + 1;
        char *bytes = memory_resize(session->error, answer->bytes, capacity, 1);
        if (!bytes)
            return NULL;
        answer->bytes = bytes;
        session->capacity = capacity;
    }
    answer->size += size;
    return memset(answer->bytes + answer->size - size, 0, size + 1);
}

void hdf5_session_step(const hdf5_session *session, size_t bytes)
{
    time_t seconds =
        STEP_SECONDS + session->file->size / FILE_BYTES_PER_SECOND + bytes / UNPACKED_BYTES_PER_SECOND;
    if (!session->file->is_trusted)
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {.tv_sec = seconds}}, NULL);
}

static bool work_out(hdf5_session *session, hdf5_question question, const char *path)
{
    session->answer.size = 0;
    return hdf5_session_extend(session, 0) &&
           (question.topic == HDF5_CATALOG ? hdf5_answer_catalog(session)
                                           : hdf5_answer_dataset(session, question, path));
}

static bool send_all(int socket, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(socket, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

/* The child's side. It takes no signals but fatal ones, so no call is interrupted. */

static char *receive_question(error_state *error, int socket, hdf5_question *question)
{
    request asked;
    if (recv(socket, &asked, sizeof asked, MSG_WAITALL) != sizeof asked)
        _exit(0);
    *question = asked.question;
    char *path = memory_allocate(error, asked.size, 1);
    if (path && recv(socket, path, asked.size, MSG_WAITALL) != (ssize_t)asked.size)
        _exit(0);
    return path;
}

static _Noreturn void serve(hdf5_file *file, int socket)
{
    error_state error = {0};
    hdf5_session session;
    hdf5_session_open(&session, &error, file);
    for (hdf5_question question = {.topic = HDF5_ROWS}; question.topic == HDF5_ROWS;) {
        char *path = receive_question(&error, socket, &question);
        bool answered = !error.code && work_out(&session, question, path);
        memory_free(path);
        reply head =
            answered ? (reply){MR_OK, session.answer.size} : (reply){error.code, strlen(error.message)};
        if (!send_all(socket, &head, sizeof head) ||
            !send_all(socket, answered ? session.answer.bytes : error.message, head.size) || !answered)
            break;
    }
    _exit(0);
}

/* It runs none of the program's handlers, holds none of its files or locks, prints nothing, and leaves no
 * core. */
static void confine(int descriptor, int socket, rlim_t memory)
{
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGPROF};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(fatal); i++) {
        sigdelset(&blocked, fatal[i]);
        signal(fatal[i], SIG_DFL);
    }
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_AS, &(struct rlimit){memory, memory});
    int last = descriptor > socket ? descriptor : socket;
    for (int other = 0; other < last; other++)
        if (other != descriptor && other != socket)
            close(other);
    closefrom(last + 1);
}

/* The program's side. */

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
        confine(file->descriptor, self->ends[1], memory);
        hdf5_leave(&self->call);
        serve(file, self->ends[1]);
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
    reply head;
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
    request asked = {question, strlen(path) + 1};
    if (send_all(file->parser.socket, &asked, sizeof asked)) /* if not, the child may still have said why */
        send_all(file->parser.socket, path, asked.size);
    bool answered = receive_answer(error, file, deadline, answer);
    if (!answered || question.topic != HDF5_ROWS)
        end_parser(file, !answered);
    return answered;
}

static bool answer_here(error_state *error, hdf5_file *file, hdf5_question question, const char *path,
                        hdf5_answer *answer)
{
    hdf5_session session;
    bool answered = hdf5_session_open(&session, error, file) && work_out(&session, question, path);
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

void hdf5_dismiss_parser(hdf5_file *file)
{
    pthread_mutex_lock(&file->parser.lock);
    end_parser(file, false);
    pthread_mutex_unlock(&file->parser.lock);
}
