/* Where training stands: the facts of a checkpoint's record. */
#include "estimator/progress.h"

#include <math.h>

#define WHOLE(field) #field, offsetof(progress, field), true
#define REAL(field) #field, offsetof(progress, field), false

static const struct {
    const char *key;
    size_t offset;
    bool is_whole;
} facts[] = {
    {WHOLE(global_step)},      {WHOLE(round)},        {WHOLE(round_start)},    {WHOLE(target_step)},
    {WHOLE(target_increment)}, {WHOLE(epoch)},        {WHOLE(epoch_examples)}, {WHOLE(evaluated_step)},
    {WHOLE(stopped_by)},       {REAL(loss)},          {REAL(learning_rate)},   {REAL(given_learning_rate)},
    {WHOLE(batch_size)},       {WHOLE(accumulate)},   {WHOLE(frozen_weights)}, {WHOLE(frozen_hash)},
    {WHOLE(input_salt)},       {WHOLE(run_identity)}, {WHOLE(given_weights)},  {WHOLE(first_weights)},
    {WHOLE(warm_path)},        {WHOLE(warm_weights)}, {WHOLE(warm_run)},
};

progress progress_read(const run_record *record)
{
    progress stored = {0};
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        void *field = (char *)&stored + facts[i].offset;
        const json_t *value = json_object_get(record->facts, facts[i].key);
        if (facts[i].is_whole)
            *(int64_t *)field = json_integer_value(value);
        else
            *(double *)field = json_is_null(value) ? NAN : json_number_value(value);
    }
    return stored;
}

bool progress_write(const progress *now, run_record *record)
{
    record->facts = json_object();
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        const void *field = (const char *)now + facts[i].offset;
        json_t *value = facts[i].is_whole                  ? json_integer(*(const int64_t *)field)
                        : isfinite(*(const double *)field) ? json_real(*(const double *)field)
                                                           : json_null();
        if (json_object_set_new(record->facts, facts[i].key, value) != 0)
            return error_out_of_memory(record->memory.error);
    }
    return true;
}

int64_t progress_step(const run_record *record)
{
    return progress_read(record).global_step;
}
