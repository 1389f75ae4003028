/* Errors that stick and gather context as they rise.
 *
 * A function that can fail takes an error_state (or a context or arena, which hold one) and returns false
 * or NULL after setting it. Worker threads use an error_state of their own. */
#ifndef CORE_BASE_ERROR_H
#define CORE_BASE_ERROR_H

#include <millrace/api.h>

#include <stdarg.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, (format_index), (format_index) + 1)))

typedef struct error_state {
    mr_status code;
    char message[2048];
} error_state;

/* Does nothing if an error is already set: the first one is the cause. */
void error_set(error_state *error, mr_status code, const char *format, ...) PRINTF_LIKE(3);
void error_set_list(error_state *error, mr_status code, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

/* For when a library has failed to allocate. Returns false. */
static inline bool error_out_of_memory(error_state *error)
{
    error_set(error, MR_OUT_OF_MEMORY, "out of memory");
    return false;
}

/* Puts "where: " before the message, if an error is set. */
void error_prefix(error_state *error, const char *format, ...) PRINTF_LIKE(2);

/* Passes on the error in `from`, if there is one. Returns whether there was none. */
bool error_adopt(error_state *error, const error_state *from);

void error_clear(error_state *error);

/* For `return FAIL(error, code, ...)` in a function that returns bool. */
#define FAIL(...) (error_set(__VA_ARGS__), false)

#endif
