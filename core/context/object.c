/* Handles: how a context owns them, how they keep each other alive, and how their options are read. */
#include "core/context/object.h"

#include "core/context/context.h"

#include <string.h>

struct mr_scope {
    object base;
};

void *object_new(mr_context *mr, size_t size, void (*destroy)(void *handle))
{
    if (!object_ready(mr))
        return NULL;
    object *self = memory_allocate(&mr->error, 1, size);
    if (!self)
        return NULL;
    *self = (object){mr, {.error = &mr->error}, destroy, .older = mr->newest, .references = 1};
    mr->newest = self;
    return self;
}

bool object_ready(const void *handle)
{
    return object_status(handle) == MR_OK;
}

mr_status object_status(const void *handle)
{
    const object *self = handle;
    return self ? self->context->error.code : MR_INVALID_ARGUMENT;
}

bool object_hold(void *holder, void *held)
{
    object *self = holder;
    object *other = held;
    if (!other)
        return FAIL(self->memory.error, MR_INVALID_ARGUMENT, "a handle that is needed is NULL");
    if (other->context != self->context)
        return FAIL(self->memory.error, MR_INVALID_ARGUMENT, "a handle belongs to another context");
    if (!LIST_PUSH(&self->memory, &self->held, other))
        return false;
    other->references++;
    return true;
}

/* Uses `older` as a work list, because a deep model is a long chain of holds. */
static void release(object *first)
{
    first->older = NULL;
    for (object *doomed = --first->references ? NULL : first; doomed;) {
        object *self = doomed;
        doomed = self->older;
        if (self->destroy)
            self->destroy(self);
        for (size_t i = 0; i < self->held.count; i++) {
            object *held = self->held.items[i];
            if (--held->references == 0) {
                held->older = doomed;
                doomed = held;
            }
        }
        arena_free(&self->memory);
        memory_free(self);
    }
}

void object_let_go(void *holder, void *held)
{
    object *self = holder;
    object *other = held;
    size_t place = 0;
    while (self->held.items[place] != other)
        place++;
    self->held.items[place] = self->held.items[--self->held.count];
    if (other->references > 1) /* it may still be in the context's list */
        other->references--;
    else
        release(other);
}

void object_release_through(mr_context *mr, const object *last)
{
    for (bool done = false; mr->newest && !done;) {
        object *self = mr->newest;
        mr->newest = self->older;
        done = self == last;
        release(self);
    }
}

mr_scope *mr_scope_begin(mr_context *mr)
{
    return object_new(mr, sizeof(mr_scope), NULL);
}

void mr_scope_end(mr_scope *scope)
{
    if (scope)
        object_release_through(scope->base.context, &scope->base);
}

bool options_copy(void *copy, size_t size, const void *options)
{
    memset(copy, 0, size);
    if (!options)
        return false;
    size_t given = *(const size_t *)options;
    memcpy(copy, options, given < size ? given : size);
    for (size_t i = size; i < given; i++)
        if (((const char *)options)[i])
            return false;
    return given >= sizeof given;
}

void *options_handle(const void *options)
{
    void *handle = NULL;
    if (options)
        memcpy(&handle, (const char *)options + sizeof(size_t), sizeof handle);
    return handle;
}

bool options_read(void *copy, size_t size, const void *options)
{
    bool understood = options_copy(copy, size, options);
    const object *handle = options_handle(options);
    if (!object_ready(handle))
        return false;
    if (*(const size_t *)options < sizeof(size_t) + sizeof handle)
        return FAIL(&handle->context->error, MR_INVALID_ARGUMENT,
                    "set the struct_size of an options struct to its sizeof");
    return understood || FAIL(&handle->context->error, MR_UNSUPPORTED,
                              "an option needs a newer Millrace than this one, version " MILLRACE_VERSION);
}
