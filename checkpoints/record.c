/* What a checkpoint holds besides the model. */
#include "checkpoints/checkpoint.h"

#include "core/base/text/text.h"

bool record_attach(run_record *record, const char *name, const void *bytes, size_t size)
{
    named_bytes copy = {arena_string(&record->memory, name), arena_copy(&record->memory, bytes, size, 1),
                        size};
    if (!copy.name || !copy.bytes)
        return false;
    named_bytes *older = (named_bytes *)record_find(record, name);
    if (older)
        *older = copy;
    return older || LIST_PUSH(&record->memory, &record->attachments, copy);
}

const named_bytes *record_find(const run_record *record, const char *name)
{
    for (size_t i = 0; i < record->attachments.count; i++)
        if (text_equal(record->attachments.items[i].name, name))
            return &record->attachments.items[i];
    return NULL;
}

void record_clear(run_record *record)
{
    json_decref(record->facts);
    arena_free(&record->memory);
    *record = (run_record){.memory = record->memory};
}
