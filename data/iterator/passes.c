/* Iterators for an estimator, above all for reading one input over several calls of training. */
#include "data/iterator/passes.h"

#include "core/base/integers.h"
#include "core/base/text/text.h"
#include "data/iterator/iterator.h"

mr_iterator *iterator_for_training(const mr_iterator_new_options *options, uint64_t salt)
{
    return iterator_new(options, (reading){.salt = salt, .spares_live_source = true});
}

mr_iterator *iterator_for_prediction(mr_dataset *dataset)
{
    return iterator_new(&(mr_iterator_new_options){.dataset = dataset, .epochs = 1},
                        (reading){.needs_no_labels = true});
}

bool iterator_may_be_live(const mr_iterator *self)
{
    return dataset_live_source(self->dataset);
}

bool iterator_is_live(const mr_iterator *self)
{
    return iterator_may_be_live(self) && dataset_live_source(self->dataset)->is_live;
}

static bool is_slice(const mr_dataset *transform)
{
    return text_equal(transform->kind->name, "slice");
}

bool iterator_outlasts_round(const mr_iterator *self)
{
    return iterator_is_live(self) && self->dataset->is.is_shuffled && !self->now.epoch &&
           !dataset_holds(self->dataset, is_slice);
}

bool iterator_shares_stream(const mr_iterator *self, const mr_dataset *dataset)
{
    const mr_dataset *ours = dataset_live_source(self->dataset);
    const mr_dataset *theirs = dataset_live_source(dataset);
    return ours && theirs && ours->borrowed == theirs->borrowed;
}

static bool are_twins(const mr_dataset *a, const mr_dataset *b)
{
    bool same = a->hash == b->hash && a->borrowed == b->borrowed && a->is.epochs == b->is.epochs &&
                a->is_live == b->is_live && a->inputs.count == b->inputs.count;
    for (size_t i = 0; same && i < a->inputs.count; i++)
        same = are_twins(a->inputs.items[i], b->inputs.items[i]);
    return same;
}

bool iterator_reuse(mr_iterator *self, const mr_iterator_new_options *options)
{
    const char *const *names = options->class_names ? options->class_names : options->dataset->is.class_names;
    if (!are_twins(self->dataset, options->dataset) || !text_lists_equal(self->class_names, names))
        return false;
    self->end_epoch = options->epochs ? options->epochs : self->pass_epochs;
    iterator_go_to_cursor(self);
    return true;
}

static void end_at(mr_iterator *self, int64_t epoch)
{
    self->end_epoch = epoch;
    iterator_go_to_cursor(self);
}

void iterator_finish_pass(mr_iterator *self)
{
    int64_t epochs_begun = self->now.epoch + (self->now.slot > 0);
    if (self->pass_epochs > 0)
        end_at(self, round_up(larger(epochs_begun, 1), self->pass_epochs));
}

void iterator_add_pass(mr_iterator *self)
{
    if (self->pass_epochs > 0)
        end_at(self, self->end_epoch + self->pass_epochs);
}
