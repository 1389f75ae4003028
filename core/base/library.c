/* Loading a shared library when it is first needed. */
#include "core/base/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_load(error_state *error, mr_status code, const char *file, const char *purpose,
                  const library_symbol *symbols, size_t count)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    bool found = library;
    for (size_t i = 0; found && i < count; i++) {
        void *function = dlsym(library, symbols[i].name);
        memcpy(symbols[i].pointer, &function, sizeof function);
        found = function;
    }
    return found || FAIL(error, code, "%s; install or update it (%s)", purpose, dlerror());
}
