/* Counting the texts that were truncated, are mostly unknown or have nothing to learn, as they are handed on.
 */
#include "data/iterator/shortfalls.h"

enum {
    USUAL_RARITY = 4 /* up to one in so many short texts may be mostly unknown by chance */
};

void shortfalls_count(shortfall_counts *self, int64_t epoch, unsigned shortfalls)
{
    if (epoch != self->epoch) {
        shortfalls_report(self);
        *self = (shortfall_counts){self->dataset, self->log, .epoch = epoch};
    }
    self->examples++;
    self->truncated += (shortfalls & SHORTFALL_TRUNCATED) != 0;
    self->without_target += (shortfalls & SHORTFALL_NO_TARGET) != 0;
    self->mostly_unknown += (shortfalls & SHORTFALL_MOSTLY_UNKNOWN) != 0;
}

void shortfalls_report(shortfall_counts *self)
{
    bool is_foreign = self->mostly_unknown > self->examples / USUAL_RARITY;
    if (!object_ready(self->log) || (!self->truncated && !self->without_target && !is_foreign) ||
        self->dataset->has_told_shortfalls)
        return;
    const char *name = dataset_first_source(self->dataset)->name;
    if (self->truncated)
        mr_log(self->log, MR_LOG_WARNING,
               "%s: %" PRId64 " of the %" PRId64 " texts read were truncated to %d tokens", name,
               self->truncated, self->examples, self->dataset->is.most_tokens);
    if (self->without_target)
        mr_log(self->log, MR_LOG_WARNING,
               "%s: %" PRId64 " of the %" PRId64
               " examples read count for nothing, since they have no target%s",
               name, self->without_target, self->examples, self->truncated ? " within that length" : "");
    if (is_foreign)
        mr_log(self->log, MR_LOG_WARNING,
               "%s: %" PRId64 " of the %" PRId64
               " texts read are mostly words that are unknown to the vocabulary; check their language and "
               "encoding, or train on more text, with more tokens or on characters",
               name, self->mostly_unknown, self->examples);
    ((mr_dataset *)self->dataset)->has_told_shortfalls = true;
}
