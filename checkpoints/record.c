/* What a checkpoint holds besides the model. */
#include "checkpoints/checkpoint.h"

#include "core/base/text/text.h"

#include <string.h>

static named_bytes *find(const run_record *record, const char *name)
{
    for (size_t i = 0; i < record->attachments.count; i++)
        if (text_equal(record->attachments.items[i].name, name))
            return &record->attachments.items[i];
    return NULL;
}

const named_bytes *record_find(const run_record *record, const char *name)
{
    return find(record, name);
}

static bool put(run_record *record, named_bytes next)
{
    named_bytes *older = find(record, next.name);
    next.name = arena_string(&record->memory, next.name);
    if (!next.name || !older)
        return next.name && LIST_PUSH(&record->memory, &record->attachments, next);
    memory_free(older->owned);
    *older = next;
    return true;
}

bool record_borrow(run_record *record, const char *name, const void *bytes, size_t size)
{
    return put(record, (named_bytes){name, bytes, size, NULL});
}

bool record_adopt(run_record *record, const char *name, void *bytes, size_t size)
{
    if (bytes && put(record, (named_bytes){name, bytes, size, bytes}))
        return true;
    memory_free(bytes);
    return false;
}

bool record_attach(run_record *record, const char *name, const void *bytes, size_t size)
{
    void *copy = memory_resize(record->memory.error, NULL, size, 1);
    return record_adopt(record, name, copy && size ? memcpy(copy, bytes, size) : copy, size);
}

void record_copy_borrowed(run_record *record)
{
    for (size_t i = 0; i < record->attachments.count; i++) {
        named_bytes *part = &record->attachments.items[i];
        if (!part->owned && !record_attach(record, part->name, part->bytes, part->size))
            *part = (named_bytes){part->name, "", 0, NULL};
    }
}

void record_clear(run_record *record)
{
    for (size_t i = 0; i < record->attachments.count; i++)
        memory_free(record->attachments.items[i].owned);
    json_decref(record->facts);
    arena_free(&record->memory);
    *record = (run_record){.memory = record->memory};
}
