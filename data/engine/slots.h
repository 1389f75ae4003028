/* Lists of places in an epoch. */
#ifndef DATA_ENGINE_SLOTS_H
#define DATA_ENGINE_SLOTS_H

#include "core/base/memory.h"

typedef LIST(int64_t) slot_list;

/* How many in a list that never falls are at most `slot`. */
static inline int64_t slots_up_to(const slot_list *list, int64_t slot)
{
    size_t count = 0;
    for (size_t most = list->count; count < most;) {
        size_t middle = count + (most - count) / 2;
        if (list->items[middle] <= slot)
            count = middle + 1;
        else
            most = middle;
    }
    return (int64_t)count;
}

#endif
