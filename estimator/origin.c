/* What a run started from, so that a model directory is never quietly taken for another job's. */
#include "estimator/estimator.h"

#include "core/model/stored.h"
#include "core/storage/file.h"
#include "data/engine/dataset.h"
#include "data/iterator/passes.h"

/* 0 if there is none to hash. A weight that only its initializer or the data has set says nothing about the
 * job. */
static uint64_t hash_weights(const mr_model *model, bool only_given)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < model->weights.count; i++) {
        const weight *w = model->weights.items[i].weight;
        if (w->stored)
            hash = random_mix(random_mix(random_mix(hash, i), mapped_file_hash(w->stored->file)),
                              weight_view_hash(w));
        else if (w->values && (!only_given || (weight_is_given(w) && !w->is_adapted)))
            hash =
                hash_bytes(random_mix(hash, i), w->values, (size_t)mr_shape_size(w->shape) * sizeof(float));
    }
    return hash;
}

void origin_note(mr_estimator *estimator)
{
    const mr_estimator_new_options *options = &estimator->options;
    /* Only a model directory has a run to compare with, and prediction should not wait for a hash. */
    uint64_t given = options->model_dir ? hash_weights(estimator->model, true) : 0;
    estimator->origin = (run_origin){given, .run = signature_run(estimator->model)};
    if (options->warm_start_from)
        estimator->origin.warm_path =
            hash_string(hash_string(0, options->warm_start_from), options->warm_start_layers);
}

void origin_record(const mr_estimator *estimator, const mr_dataset *dataset, progress *start)
{
    const run_origin *own = &estimator->origin;
    uint64_t first = hash_weights(estimator->model, false);
    uint64_t job = random_mix(dataset_identity(dataset), estimator->steps.setup_key);
    start->run_identity = (int64_t)(random_mix(first, job) | 1);
    start->first_weights = (int64_t)first;
    start->given_weights = (int64_t)own->given_weights;
    start->warm_path = (int64_t)own->warm_path;
    start->warm_weights = (int64_t)own->warm.weights;
    start->warm_run = (int64_t)own->warm.run.identity;
}

/* A later point is of another run that started alike, and resuming would drop what that has learned. */
static bool is_own_result(run_point point, const progress *stored)
{
    return point.identity == (uint64_t)stored->run_identity && point.step <= stored->global_step;
}

/* The source may have gone since, have been trained further, or have been saved over by this run. */
static bool has_same_warm_start(mr_estimator *estimator, const progress *stored)
{
    const mr_estimator_new_options *options = &estimator->options;
    run_origin *own = &estimator->origin;
    bool has_same_name = own->warm_path == (uint64_t)stored->warm_path;
    if (!own->warm_path || (has_same_name && !file_exists(options->warm_start_from)))
        return true;
    if (!own->warm.weights)
        own->warm = warm_start_identify(estimator->base.context, options->warm_start_from,
                                        options->warm_start_layers);
    return own->warm.weights == (uint64_t)stored->warm_weights || is_own_result(own->warm.run, stored) ||
           (has_same_name && stored->warm_run && own->warm.run.identity == (uint64_t)stored->warm_run);
}

bool origin_check(mr_estimator *estimator, const progress *stored)
{
    const run_origin *own = &estimator->origin;
    error_state *error = estimator->base.memory.error;
    if (!stored->run_identity || !estimator->options.model_dir)
        return true;
    if (own->given_weights && own->given_weights != (uint64_t)stored->given_weights &&
        own->given_weights != (uint64_t)stored->first_weights && !is_own_result(own->run, stored))
        return FAIL(
            error, MR_INVALID_ARGUMENT,
            "%s: this run started from other weights than this model's, which resuming would drop; use "
            "another model directory, or to go on with its run, load it as the model and change nothing",
            estimator->options.model_dir);
    return has_same_warm_start(estimator, stored) ||
           FAIL(error, MR_INVALID_ARGUMENT,
                "%s: this run did not start from what is now in %s, and resuming would ignore that warm "
                "start; use another "
                "model directory, or leave the warm start out",
                estimator->options.model_dir, estimator->options.warm_start_from);
}
