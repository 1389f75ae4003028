/* Readers: one iterator's state for each source and transform. They write plans, on its thread. */
#ifndef DATA_ENGINE_READER_H
#define DATA_ENGINE_READER_H

#include "data/engine/plan.h"
#include "data/engine/stopwatch.h"

/* What a reader inherits from the transforms after it. */
typedef struct reading {
    mr_context *context;
    arena *memory;      /* the iterator's; only for opening */
    error_state *error; /* of fetching */
    const char *const *class_names;
    const char *const *names_of_numbers; /* the classes to match labels without names to, or NULL */
    uint64_t branch;                     /* tells the inputs of a combining transform apart */
    uint64_t salt;                       /* if not 0, it changes every random draw */
    bool skips_bad;
    bool needs_no_labels;    /* so one that is missing or bad is 0 */
    bool needs_only_labels;  /* so a source may leave "x" empty */
    bool spares_live_source; /* takes from it only what is handed on */
    bool is_quiet;           /* about what it skips */
    int prefetch;            /* 0 chooses a depth, and -1 reads nothing ahead */
    stopwatch_list *profile; /* NULL if nothing is measured */
} reading;

struct reader {
    const mr_dataset *dataset;
    reading how;
    reader **inputs;
    void *state;
    uint64_t key;
    const int64_t *numbering; /* a source's: what each class is called for, or -1. NULL if they agree */
    const struct class_list *numbered; /* the same for one whose labels have no names */
    struct row_cache *cache;           /* a source's, or NULL */
    stopwatch *watch;
    int64_t epoch, position; /* of a kind with `next` */
    bool has_ended;
};

/* Returns NULL with the error on the context. */
reader *reader_open(const mr_dataset *dataset, reading how);
void reader_close(reader *self); /* NULL is ignored */

/* Writes the plan for a slot into an empty one. False is the epoch's end, unless reader_failed. */
bool reader_fetch(reader *self, int64_t epoch, int64_t slot, element_plan *out);

static inline bool reader_failed(const reader *self)
{
    return self->how.error->code != MR_OK;
}

/* Names the example that a plan starts from. A stream calls it, and puts the example in the payload. */
void reader_issue(const reader *self, int64_t epoch, int64_t index, element_plan *out);

/* Adds this reader's `apply` to a plan. */
invocation *reader_add_invocation(const reader *self, element_plan *out);

#endif
