/* Leaving out the examples that have no label. They are known beforehand, so an epoch's size stays exact. */
#include "data/transforms/labeled.h"

#include "core/base/text/text.h"
#include "data/engine/reader.h"
#include "data/iterator/batch.h"

/* The settings hold, for each example that is left out, how many before it are kept. */
static bool fetch_labeled(reader *self, int64_t epoch, int64_t slot, element_plan *out)
{
    return reader_fetch(self->inputs[0], epoch, slot + slots_up_to(self->dataset->settings, slot), out);
}

static const dataset_kind labeled_kind = {.name = "labeled", .fetch = fetch_labeled};

mr_dataset *dataset_without_unlabeled(mr_dataset *source, slot_list unlabeled)
{
    if (!unlabeled.count)
        return dataset_finish(source);
    for (size_t i = 0; i < unlabeled.count; i++)
        unlabeled.items[i] -= (int64_t)i;
    mr_dataset *self = transform_new(source, &labeled_kind, &unlabeled, sizeof unlabeled);
    if (self)
        self->is.size -= (int64_t)unlabeled.count;
    return dataset_finish(self);
}

static bool has_every_slot_of_input(const mr_dataset *transform)
{
    const dataset_kind *kind = transform->kind;
    return transform->inputs.count == 1 && !kind->hides_inputs &&
           ((!kind->fetch && !kind->next) || text_equal(kind->name, "shuffle"));
}

static bool leaves_out(const mr_dataset *transform)
{
    return transform->kind == &labeled_kind;
}

mr_dataset *dataset_with_unlabeled(mr_dataset *dataset)
{
    if (!object_ready(dataset) || !dataset_holds(dataset, leaves_out) ||
        text_is_among(dataset->kind->name, MR_NAMES("split", "slice", "shard")))
        return dataset_finish(dataset);
    if (leaves_out(dataset))
        return dataset->inputs.items[0];
    if (!batch_options(dataset) && !has_every_slot_of_input(dataset))
        return dataset_refuse(dataset,
                              "%s: its examples without a label cannot pass a %s stage, so they would get no "
                              "predictions; predict without that stage",
                              dataset_first_source(dataset)->name, dataset->kind->name);
    mr_dataset *input = dataset_with_unlabeled(dataset->inputs.items[0]);
    if (!input || input == dataset->inputs.items[0])
        return input ? dataset : NULL;
    if (batch_options(dataset)) {
        mr_dataset_batch_options batching = *batch_options(dataset);
        batching.dataset = input;
        return mr_dataset_batch_ex(&batching);
    }
    mr_dataset *copy = dataset_copy(dataset);
    if (copy && object_hold(copy, input)) {
        copy->inputs.items[0] = input;
        copy->is.size = input->is.size;
    }
    return dataset_finish(copy);
}
