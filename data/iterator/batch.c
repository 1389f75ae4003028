/* Batching, and presenting a run of epochs with holes as one epoch without. */
#include "data/iterator/batch.h"

/* How far apart the runs of an endlessly repeated input start, so that each has its own order. */
#define ENDLESS_RUN ((int64_t)1 << 24)

static int64_t first_epoch(const mr_dataset *input, int64_t run)
{
    uint64_t length = input->is.epochs == MR_FOREVER ? ENDLESS_RUN : (uint64_t)input->is.epochs;
    return (int64_t)((uint64_t)run * length & INT64_MAX >> 1);
}

static bool fetch_across_epochs(reader *self, int64_t epoch, int64_t slot, element_plan *out)
{
    const mr_dataset *input = self->inputs[0]->dataset;
    return reader_fetch(self->inputs[0], first_epoch(input, epoch) + slot / input->is.size,
                        slot % input->is.size, out);
}

static const dataset_kind unroll_kind = {.name = "unroll", .fetch = fetch_across_epochs};

collector *batch_collector(const reader *batch)
{
    return batch->state;
}

static bool open_collector(reader *self)
{
    return collector_open(self->state, self->dataset->inputs.items[0], self->how, self->dataset->settings);
}

static void close_collector(reader *self)
{
    collector_close(self->state);
}

/* Goes to a slot if arithmetic can find it, and else to the start of the run. */
static void seek(reader *self, int64_t run, int64_t slot)
{
    const mr_dataset *input = self->dataset->inputs.items[0];
    const mr_dataset_batch_options *options = self->dataset->settings;
    slot_position from = {first_epoch(input, run), 0};
    int64_t end_epoch = input->is.epochs == MR_FOREVER ? MR_FOREVER : from.epoch + input->is.epochs;
    int64_t example = options->batch_size ? size_times(slot, options->batch_size) : slot;
    self->epoch = run;
    self->position = 0;
    if (example > 0 && input->is.size > 0 && !input->is.has_holes && !self->how.skips_bad) {
        from = (slot_position){from.epoch + example / input->is.size, example % input->is.size};
        self->position = slot;
    }
    collector_seek(self->state, from, end_epoch);
}

static bool fetch_collected(reader *self, int64_t epoch, int64_t slot, element_plan *out)
{
    collector *from = self->state;
    if (epoch != self->epoch || slot < self->position)
        seek(self, epoch, slot);
    for (; self->position <= slot; self->position++) {
        from->skipped = 0;
        bool has_element = collector_next(from, self->how.error);
        out->skipped = self->position == slot ? from->skipped : 0;
        self->epoch = reader_failed(self) ? -1 : epoch;
        if (!has_element)
            return false;
    }
    out->from = from->element.origins[0];
    out->ticket = from->ticket;
    out->payload.error = self->how.error;
    return element_append_copies(&out->payload, &from->element);
}

static const dataset_kind collect_kind = {
    .name = "batch",
    .fetch = fetch_collected,
    .state_size = sizeof(collector),
    .open = open_collector,
    .close = close_collector,
    .hides_inputs = true,
};

const mr_dataset_batch_options *batch_options(const mr_dataset *transform)
{
    const mr_dataset_batch_options *options = transform->settings;
    return transform->kind == &collect_kind && options->batch_size ? options : NULL;
}

static mr_dataset *collect(const mr_dataset_batch_options *options)
{
    int64_t size = mr_dataset_size(options->dataset);
    mr_dataset *self = transform_new(options->dataset, &collect_kind, options, sizeof *options);
    if (!self)
        return NULL;
    dataset_note(self, "%" PRId64 " %" PRId64 " %d %d %.17g", self->is.epochs, options->batch_size,
                 options->drop_remainder, options->padded, options->pad_value);
    if (size > 0 && options->batch_size)
        size = size / options->batch_size + (size % options->batch_size && !options->drop_remainder);
    self->is.size = size;
    self->is.epochs = 1;
    self->is.is_stream = true;
    self->is.has_holes = false;
    self->is.is_batched |= options->batch_size > 0;
    return dataset_finish(self);
}

mr_dataset *dataset_collected(mr_dataset *dataset)
{
    return collect(&(mr_dataset_batch_options){.dataset = dataset});
}

mr_dataset *dataset_flatten(mr_dataset *dataset, bool keeps_holes)
{
    if (!object_ready(dataset))
        return NULL;
    const traits *is = &dataset->is;
    bool must_fill = is->has_holes && !keeps_holes;
    if (!must_fill && is->epochs == 1)
        return dataset;
    if (must_fill || is->size < 0)
        return dataset_collected(dataset);
    mr_dataset *self = transform_new(dataset, &unroll_kind, NULL, 0);
    if (!self)
        return NULL;
    dataset_note(self, "%" PRId64, is->epochs);
    self->is.size = size_times(is->size, is->epochs);
    self->is.epochs = 1;
    return dataset_finish(self);
}

mr_dataset *mr_dataset_batch_ex(const mr_dataset_batch_options *options)
{
    mr_dataset_batch_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (given.batch_size < 1)
        return dataset_refuse(given.dataset, "the batch size must be at least 1, not %" PRId64,
                              given.batch_size);
    return collect(&given);
}
