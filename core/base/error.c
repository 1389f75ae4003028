/* Errors that stick and gather context as they rise. */
#include "core/base/error.h"

#include <stdio.h>
#include <string.h>

void error_set_list(error_state *error, mr_status code, const char *format, va_list arguments)
{
    if (error->code)
        return;
    error->code = code;
    vsnprintf(error->message, sizeof error->message, format, arguments);
}

void error_set(error_state *error, mr_status code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_set_list(error, code, format, arguments);
    va_end(arguments);
}

void error_prefix(error_state *error, const char *format, ...)
{
    if (!error->code)
        return;
    char where[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(where, sizeof where, format, arguments);
    va_end(arguments);

    error_state cause = *error;
    snprintf(error->message, sizeof error->message, "%s: %s", where, cause.message);
}

bool error_adopt(error_state *error, const error_state *from)
{
    if (from->code)
        error_set(error, from->code, "%s", from->message);
    return !from->code;
}

void error_clear(error_state *error)
{
    error->code = MR_OK;
    error->message[0] = '\0';
}
