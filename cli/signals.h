/* Turning SIGINT and SIGTERM into a request to stop. A second signal ends the process at once. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include <millrace/millrace.h>

void stop_on_signals(mr_estimator *estimator);

/* Ends that. Returns 128 plus the number of a signal that came, else 0. */
int restore_signals(void);

#endif
