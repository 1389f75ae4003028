/* Turning SIGINT, SIGTERM and SIGHUP into a request to stop. */
#include "signals.h"

#include <signal.h>

/* A handler can reach nothing but globals. */
static mr_estimator *_Atomic listener;
static volatile sig_atomic_t received;

static void request_stop(int signal_number)
{
    received = signal_number;
    mr_estimator_stop(listener);
}

static void handle_with(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    struct sigaction present;
    if (sigaction(SIGHUP, NULL, &present) == 0 && present.sa_handler != SIG_IGN) /* nohup ignores it */
        sigaction(SIGHUP, &action, NULL);
}

void stop_on_signals(mr_estimator *estimator)
{
    listener = estimator;
    handle_with(request_stop);
}

int restore_signals(void)
{
    handle_with(SIG_DFL);
    return received ? 128 + received : 0;
}
