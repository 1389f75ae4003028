/* Turning SIGINT, SIGTERM and SIGHUP into a request to stop. */
#include "signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>

/* One request often arrives twice: `timeout` signals its child and then the whole group. */
enum {
    REPEAT_MILLISECONDS = 1000
};

/* A handler can reach nothing but globals. */
static mr_estimator *_Atomic listener;
static atomic_int received;
static atomic_llong first_milliseconds;

static void request_stop(int signal_number)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long long milliseconds = now.tv_sec * 1000LL + now.tv_nsec / 1000000, first = 0;
    if (atomic_compare_exchange_strong(&first_milliseconds, &first, milliseconds)) {
        received = signal_number;
        mr_estimator_stop(listener);
    } else if (milliseconds - first >= REPEAT_MILLISECONDS) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
    }
}

void stop_on_signals(mr_estimator *estimator)
{
    listener = estimator;
    struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESTART}, present;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &present) == 0 && present.sa_handler != SIG_IGN) /* nohup ignores it */
        sigaction(SIGHUP, &action, NULL);
}

int signal_status(void)
{
    return received ? 128 + received : 0;
}
