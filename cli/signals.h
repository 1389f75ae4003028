/* Turning SIGINT, SIGTERM and SIGHUP into a request to stop. Another, a second or more later, ends the
 * process. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include <millrace/millrace.h>

/* Give NULL before the estimator is freed. */
void stop_on_signals(mr_estimator *estimator);

/* 128 plus the number of a signal that came, else 0. */
int signal_status(void);

#endif
