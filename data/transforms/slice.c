/* Transforms that choose how much of a dataset is read: repeat, take, skip, shard and prefetch. */
#include "data/iterator/batch.h"

/* The slots `first`, `first + stride`, ... of the input: at most `most`, unless that is negative. */
typedef struct slice {
    int64_t first, stride, most;
} slice;

static bool fetch_slice(reader *self, int64_t epoch, int64_t slot, element_plan *out)
{
    const slice *part = self->dataset->settings;
    int64_t from;
    if ((part->most >= 0 && slot >= part->most) || __builtin_mul_overflow(slot, part->stride, &from) ||
        __builtin_add_overflow(from, part->first, &from))
        return false;
    return reader_fetch(self->inputs[0], epoch, from, out);
}

static const dataset_kind slice_kind = {.name = "slice", .fetch = fetch_slice};
static const dataset_kind repeat_kind = {.name = "repeat"};
static const dataset_kind prefetch_kind = {.name = "prefetch"};

static mr_dataset *slice_new(mr_dataset *input, slice part)
{
    mr_dataset *self = transform_new(input, &slice_kind, &part, sizeof part);
    if (!self)
        return NULL;
    dataset_note_bytes(self, &part, sizeof part);
    int64_t *size = &self->is.size;
    if (*size >= 0)
        *size = *size > part.first ? (*size - part.first - 1) / part.stride + 1 : 0;
    if (part.most == 0 || (part.most > 0 && (*size == MR_FOREVER || *size > part.most)))
        *size = part.most;
    if (self->is.chunk_rows)
        self->is.chunk_rows = (self->is.chunk_rows - 1) / part.stride + 1;
    return self;
}

mr_dataset *mr_dataset_take(mr_dataset *dataset, int64_t count)
{
    if (count < 0)
        return dataset_refuse(dataset, "cannot take %" PRId64 " elements", count);
    return slice_new(dataset_flatten(dataset, false), (slice){0, 1, count});
}

mr_dataset *mr_dataset_skip(mr_dataset *dataset, int64_t count)
{
    if (count < 0)
        return dataset_refuse(dataset, "cannot skip %" PRId64 " elements", count);
    return slice_new(dataset_flatten(dataset, false), (slice){count, 1, -1});
}

mr_dataset *mr_dataset_shard(mr_dataset *dataset, int64_t count, int64_t index)
{
    if (index < 0 || index >= count)
        return dataset_refuse(dataset, "there is no shard %" PRId64 " among %" PRId64 "; they count from 0",
                              index, count);
    return slice_new(dataset, (slice){index, count, -1});
}

mr_dataset *mr_dataset_repeat(mr_dataset *dataset, int64_t count)
{
    if (count < 0 && count != MR_FOREVER)
        return dataset_refuse(dataset, "cannot repeat %" PRId64 " times; for no end, use MR_FOREVER", count);
    if (count == 0)
        return mr_dataset_take(dataset, 0);
    mr_dataset *self = transform_new(dataset, &repeat_kind, NULL, 0);
    if (!self)
        return NULL;
    self->is.epochs = size_times(self->is.epochs, count);
    if (self->is.epochs > INT64_MAX >> 2) /* no run gets that far, and sums of epochs stay in range */
        self->is.epochs = MR_FOREVER;
    return self;
}

mr_dataset *mr_dataset_prefetch(mr_dataset *dataset, int depth)
{
    enum {
        MOST_DEPTH = 1024
    };
    if (depth < 1)
        return dataset_refuse(dataset, "the depth of a prefetch must be at least 1, not %d", depth);
    mr_dataset *self = transform_new(dataset, &prefetch_kind, NULL, 0);
    if (self)
        self->prefetch = depth < MOST_DEPTH ? depth : MOST_DEPTH;
    return self;
}
