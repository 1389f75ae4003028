/* The unit in which caches hold memory, and in which cores take it from each other. */
#ifndef CORE_BASE_CACHE_LINE_H
#define CORE_BASE_CACHE_LINE_H

enum {
    CACHE_LINE_BYTES = 64
};

#endif
