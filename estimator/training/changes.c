/* The settings of a run: keeping them in its record, and reporting those that a later call changes. */
#include "estimator/training/run.h"

#include "core/base/random.h"
#include "core/base/text/json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define SETTINGS "settings"

void run_take_settings(training_run *run)
{
    const mr_model *model = run->estimator->model;
    progress *stored = &run->progress;
    progress now = *stored;
    now.batch_size = mr_dataset_batch_size(run->dataset);
    now.accumulate = run_batches_per_update(run);
    now.frozen_weights = now.frozen_hash = 0;
    for (size_t i = 0; i < model->weights.count; i++) {
        if (!weight_is_frozen(model->weights.items[i].weight))
            continue;
        now.frozen_weights++;
        now.frozen_hash = (int64_t)random_mix((uint64_t)now.frozen_hash, i);
    }
    /* The model may hold the rate that a hook left, and that is no new setting. */
    optimizer_info optimizer = training_optimizer_info(model);
    double rate = optimizer.has_schedule ? NAN : optimizer.learning_rate;
    bool same_rate = isnan(rate) ? isnan(stored->learning_rate)
                                 : rate == stored->given_learning_rate || rate == stored->learning_rate;
    if (!same_rate)
        now.given_learning_rate = now.learning_rate = rate;
    if (!same_rate || now.frozen_hash != stored->frozen_hash)
        now.stopped_by = 0;
    *stored = now;
}

static json_t *describe_class_weights(mr_numbers weights)
{
    json_t *list = json_array();
    for (size_t i = 0; i < weights.count; i++)
        list = json_appended(list, json_real(weights.values[i]));
    return list;
}

/* The rest of what decides an update, by what the log calls it. NULL if memory ran out. */
static json_t *describe_settings(const training_run *run)
{
    static const char *const methods[] = {"mean", "sum", "running_mean"};
    json_t *setup = training_describe(run->estimator->model);
    json_t *optimizer = json_object_get(setup, "optimizer");
    json_t *config = json_object_get(optimizer, "config");
    if (json_is_number(json_object_get(config, "learning_rate")))
        json_object_del(config, "learning_rate");
    json_t *losses = json_array();
    for (size_t i = 0; i < json_array_size(json_object_get(setup, "outputs")); i++) {
        const json_t *output = json_array_get(json_object_get(setup, "outputs"), i);
        losses = json_appended(losses, json_pack("{sO sO}", "loss", json_object_get(output, "loss"), "weight",
                                                 json_object_get(output, "loss_weight")));
    }
    json_t *settings =
        json_pack("{so so sO ss}", "the loss", losses, "the list of class weights",
                  describe_class_weights(run->options.class_weights), "the optimizer", optimizer,
                  "the way of accumulating", methods[run->estimator->options.accumulation]);
    json_decref(setup);
    return settings;
}

bool run_record_settings(const training_run *run, run_record *record)
{
    arena scratch = {.error = run->memory.error};
    json_t *settings = describe_settings(run);
    const char *spelled = json_text(&scratch, settings, JSON_COMPACT);
    bool attached = spelled && record_attach(record, SETTINGS, spelled, strlen(spelled) + 1);
    json_decref(settings);
    arena_free(&scratch);
    return attached;
}

static void report_settings(training_run *run)
{
    const named_bytes *stored = record_find(&run->estimator->record, SETTINGS);
    if (!stored || !stored->size || ((const char *)stored->bytes)[stored->size - 1])
        return;
    const size_t flags = JSON_ENCODE_ANY | JSON_REAL_PRECISION(6);
    json_t *before = json_parse(run->memory.error, stored->bytes, 0, NULL);
    json_t *now = describe_settings(run);
    const char *what;
    json_t *old;
    json_object_foreach (before, what, old) {
        const json_t *value = json_object_get(now, what);
        const char *from = json_equal(old, value) ? NULL : json_text(&run->memory, old, flags);
        const char *to = from ? json_text(&run->memory, value, flags) : NULL;
        if (to)
            mr_log(run->view.context, MR_LOG_INFO, "%s changes from %s to %s", what, from, to);
    }
    json_decref(before);
    json_decref(now);
}

static void report_number(mr_context *mr, const char *what, double before, double now)
{
    if (before != now)
        mr_log(mr, MR_LOG_INFO, "%s changes from %.6g to %.6g", what, before, now);
}

void run_report_changes(training_run *run, const progress *before)
{
    mr_context *mr = run->view.context;
    const progress *now = &run->progress;
    if (isnan(before->learning_rate) != isnan(now->learning_rate))
        mr_log(mr, MR_LOG_INFO, "the learning rate %s follows a schedule",
               isnan(now->learning_rate) ? "now" : "no longer");
    else if (!isnan(now->learning_rate))
        report_number(mr, "the learning rate", before->learning_rate, now->learning_rate);
    report_number(mr, "the batch size", (double)before->batch_size, (double)now->batch_size);
    report_number(mr, "the number of batches in an update", (double)before->accumulate,
                  (double)now->accumulate);
    if (now->frozen_hash != before->frozen_hash)
        mr_log(mr, MR_LOG_INFO, "other layers are frozen: %" PRId64 " weights now, %" PRId64 " before",
               now->frozen_weights, before->frozen_weights);
    report_settings(run);
}
