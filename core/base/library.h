/* Loading a shared library when it is first needed.
 *
 * List its functions once, as `#define NAMES(X) X(first) X(second)`. Then `NAMES(LIBRARY_POINTER)` declares
 * members with the types that its header gives, and `NAMES(LIBRARY_SYMBOL)` lists what to look up
 * for a struct that `api` points to. A name that the header maps to a versioned one is followed. */
#ifndef CORE_BASE_LIBRARY_H
#define CORE_BASE_LIBRARY_H

#include "core/base/memory.h"

#define QUOTED(word) #word
#define QUOTED_VALUE(macro) QUOTED(macro)

#define LIBRARY_POINTER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses): a member */
#define LIBRARY_SYMBOL(name) {QUOTED(name), (void *)&api->name},

typedef struct library_symbol {
    const char *name;
    void *pointer; /* the address of a pointer to a function */
} library_symbol;

/* The library stays loaded, since it may have started threads. `purpose` says what needs it, and `code` is
 * that of a failure. */
bool library_load(error_state *error, mr_status code, const char *file, const char *purpose,
                  const library_symbol *symbols, size_t count);

#endif
