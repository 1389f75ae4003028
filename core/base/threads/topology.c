/* Reads from Linux which processors share a cache or a core, and chooses among them. */
#include "core/base/threads/topology.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LONGEST_LINE = 5 * CPU_SETSIZE
};

static bool read_line(const char *folder, int processor, const char *name, char line[static LONGEST_LINE])
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/cpu%d/%s", folder, processor, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool has_line = fgets(line, LONGEST_LINE, file);
    fclose(file);
    return has_line;
}

/* A list such as "0-7,64-71", as far as it makes sense. */
static cpu_set_t parse_list(const char *list)
{
    cpu_set_t set = {0};
    for (char *rest;; list = rest + 1) {
        unsigned long first = strtoul(list, &rest, 10);
        if (rest == list)
            return set;
        unsigned long last = *rest == '-' ? strtoul(rest + 1, &rest, 10) : first;
        for (; first <= last && first < CPU_SETSIZE; first++)
            CPU_SET(first, &set);
        if (*rest != ',')
            return set;
    }
}

/* Linux numbers a processor's caches from the first level on. */
static cpu_set_t cache_sharers(const char *folder, int processor)
{
    cpu_set_t sharers = {0};
    for (int index = 0;; index++) {
        char name[48];
        char line[LONGEST_LINE];
        snprintf(name, sizeof name, "cache/index%d/shared_cpu_list", index);
        if (!read_line(folder, processor, name, line))
            return sharers;
        sharers = parse_list(line);
    }
}

static bool core_is_busy(const char *folder, int processor, const cpu_set_t *busy)
{
    char line[LONGEST_LINE];
    cpu_set_t core =
        parse_list(read_line(folder, processor, "topology/thread_siblings_list", line) ? line : "");
    CPU_AND(&core, &core, busy);
    return CPU_COUNT(&core) > 0;
}

static int find_free_core(const char *folder, const cpu_set_t *candidates, const cpu_set_t *busy)
{
    for (int processor = 0; processor < CPU_SETSIZE; processor++)
        if (CPU_ISSET(processor, candidates) && !CPU_ISSET(processor, busy) &&
            !core_is_busy(folder, processor, busy))
            return processor;
    return -1;
}

void topology_gather(const char *folder, const cpu_set_t *allowed, int *processors, int count)
{
    cpu_set_t busy = {0};
    for (int i = 0; i < count; i++)
        if (processors[i] >= 0)
            CPU_SET(processors[i], &busy);
    cpu_set_t near = cache_sharers(folder, processors[0]);
    if (CPU_COUNT(&busy) > CPU_COUNT(&near))
        return;
    cpu_set_t candidates;
    CPU_AND(&candidates, &near, allowed);
    for (int i = 1; i < count; i++) {
        if (processors[i] < 0 || CPU_ISSET(processors[i], &near))
            continue;
        int found = find_free_core(folder, &candidates, &busy);
        if (found < 0)
            return;
        processors[i] = found;
        CPU_SET(found, &busy);
    }
}
