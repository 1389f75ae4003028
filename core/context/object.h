/* Handles: how a context owns them, how they keep each other alive, and how their options are read. */
#ifndef CORE_CONTEXT_OBJECT_H
#define CORE_CONTEXT_OBJECT_H

#include "core/base/memory.h"

#include <millrace/context.h>

/* The first member of every handle. */
typedef struct object {
    mr_context *context;
    arena memory; /* freed with the handle; its failures go to the context */
    void (*destroy)(void *handle);
    struct object *older; /* in the context's list */
    size_t references;
    LIST(struct object *) held;
} object;

/* Returns a zeroed handle of `size` bytes that the context owns, or NULL if an error is pending.
 * `destroy`, which may be NULL, frees what is not in the handle's arena. */
void *object_new(mr_context *mr, size_t size, void (*destroy)(void *handle));

/* Whether a call on this handle may go ahead: it is not NULL and no error is pending. */
bool object_ready(const void *handle);

/* What a public call on this handle returns: the pending error, or MR_INVALID_ARGUMENT for NULL. */
mr_status object_status(const void *handle);

/* Keeps `held` alive for as long as `holder`. Fails if it is NULL or belongs to another context.
 * Holds must not form a cycle. */
bool object_hold(void *holder, void *held);

/* Undoes one hold. */
void object_let_go(void *holder, void *held);

/* Releases the context's handles, newest first, until `last` has gone too. NULL releases them all. */
void object_release_through(mr_context *mr, const object *last);

/* Copies a caller's options into a struct of this version's size, so that fields unknown to an older
 * program are zero. Fails for NULL, and for options of a newer version that this one would ignore. */
bool options_copy(void *copy, size_t size, const void *options);

/* The field after struct_size, or NULL if there are no options. */
void *options_handle(const void *options);

/* For `mr_f_options options; if (!OPTIONS_READ(&options, given)) return NULL;` where the field after
 * struct_size is a handle or the context. Also fails if that handle is not ready. */
#define OPTIONS_READ(copy, given) options_read((copy), sizeof *(copy), (given))
bool options_read(void *copy, size_t size, const void *options);

static inline double optional_or(mr_optional given, double fallback)
{
    return given.set ? given.value : fallback;
}

#endif
