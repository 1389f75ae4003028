/* The child process that parses a file. It takes no signals but fatal ones, so no call is interrupted. */
#include "core/storage/hdf5/parser/child.h"

#include "core/storage/hdf5/parser/session.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

bool hdf5_send(int socket, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(socket, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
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

static char *receive_question(error_state *error, int socket, hdf5_question *question)
{
    hdf5_request asked;
    if (recv(socket, &asked, sizeof asked, MSG_WAITALL) != sizeof asked)
        _exit(0);
    *question = asked.question;
    char *path = memory_allocate(error, asked.size, 1);
    if (path && recv(socket, path, asked.size, MSG_WAITALL) != (ssize_t)asked.size)
        _exit(0);
    return path;
}

_Noreturn void hdf5_run_child(hdf5_file *file, int socket, rlim_t memory)
{
    confine(file->descriptor, socket, memory);
    error_state error = {0};
    hdf5_session session;
    hdf5_session_open(&session, &error, file);
    for (hdf5_question question = {.topic = HDF5_ROWS}; question.topic == HDF5_ROWS;) {
        char *path = receive_question(&error, socket, &question);
        bool answered = !error.code && hdf5_session_answer(&session, question, path);
        memory_free(path);
        hdf5_reply head = answered ? (hdf5_reply){MR_OK, session.answer.size}
                                   : (hdf5_reply){error.code, strlen(error.message)};
        if (!hdf5_send(socket, &head, sizeof head) ||
            !hdf5_send(socket, answered ? session.answer.bytes : error.message, head.size) || !answered)
            break;
    }
    _exit(0);
}
