/* Time, for measuring and for stamping. */
#ifndef CORE_BASE_THREADS_CLOCK_H
#define CORE_BASE_THREADS_CLOCK_H

/* Seconds from an arbitrary start; never goes back. */
double clock_seconds(void);

/* Seconds since 1970. */
double clock_calendar_seconds(void);

void clock_sleep(double seconds);

#endif
