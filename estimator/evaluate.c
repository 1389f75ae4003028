/* Evaluation: the loss and metrics over a dataset. */
#include "estimator/estimator.h"

#include "core/base/integers.h"
#include "core/base/random.h"
#include "data/iterator/passes.h"
#include "estimator/agreement/agreement.h"
#include "estimator/progress.h"
#include "estimator/steps/programs.h"
#include "estimator/summaries/summaries.h"

#include <inttypes.h>

enum {
    BATCHES_PER_WAIT = 64 /* on each replica */
};

bool evaluate_name_scores(const batch_stream *stream, mr_dataset *dataset, score_totals *totals)
{
    if (totals->columns)
        return true;
    const step_program *step = stream->last_step;
    batch first;
    if (!step && input_peek(stream->runner->model->base.context, dataset, &first))
        step = steps_program(stream->runner, stream->mode, &first);
    return step && score_totals_expect(totals, step);
}

bool evaluate_dataset(mr_estimator *estimator, mr_dataset *dataset, const char *const *classes,
                      int64_t batches, score_totals *totals)
{
    mr_context *mr = estimator->base.context;
    mr_scope *scope = mr_scope_begin(mr);
    mr_iterator *iterator = mr_iterator_new(dataset, .epochs = batches ? 0 : 1, .class_names = classes);
    batch_stream stream = stream_start(&estimator->steps, iterator, MR_EVALUATE);
    int64_t end = batches ? batches : INT64_MAX;
    score_totals_reset(totals);
    for (bool goes_on = true; goes_on && stream.position < end && object_ready(mr);) {
        goes_on = stream_run(&stream, smaller(end - stream.position, BATCHES_PER_WAIT * stream.own.period));
        for (size_t i = 0; i < stream.reports.count && object_ready(mr); i++)
            if (evaluate_name_scores(&stream, dataset, totals))
                score_totals_add(totals, stream.reports.items[i]);
        stream_forget(&stream);
    }
    mr_scope_end(scope);
    return object_ready(mr) && (totals->examples || input_is_empty(mr));
}

static void log_scores(mr_context *mr, const mr_scores *scores)
{
    arena scratch = {.error = &mr->error};
    text line = {.memory = &scratch};
    scores_print(scores, &line);
    mr_log(mr, MR_LOG_INFO, "evaluated %" PRId64 " examples at step %" PRId64 ": %s", scores->examples,
           scores->global_step, text_string(&line));
    arena_free(&scratch);
}

static bool evaluate_once(mr_estimator *estimator, mr_dataset *dataset, int64_t batches)
{
    score_totals *totals = &estimator->evaluation_scores;
    arena scratch = {.error = estimator->base.memory.error};
    const char *const *classes;
    if (dataset && !batches)
        input_will_rewind(estimator, dataset);
    dataset = estimator_load_for(estimator, MR_EVALUATE, dataset) ? agreement_adapt(estimator->model, dataset)
                                                                  : NULL;
    bool scored = agreement_reach(estimator->model, dataset, MR_EVALUATE, &scratch, &classes) &&
                  steps_prepare(&estimator->steps, MR_EVALUATE, (mr_numbers){0}) &&
                  evaluate_dataset(estimator, dataset, classes, batches, totals);
    if (scored)
        log_scores(estimator->base.context, score_totals_finish(totals, progress_step(&estimator->record)));
    arena_free(&scratch);
    return scored && object_ready(estimator);
}

/* Scores that were taken in another way, on other data or with another loss, form another series. */
static void summarize(mr_estimator *estimator, mr_dataset *dataset, int64_t batches)
{
    const score_totals *totals = &estimator->evaluation_scores;
    bool is_of_checkpoint = estimator->checkpoint_step != NO_CHECKPOINT && !estimator->is_training &&
                            estimator->weights != WEIGHTS_STALE && !estimator->last_weights;
    if (!is_of_checkpoint)
        return;
    uint64_t series = random_mix(dataset_content_identity(dataset), (uint64_t)batches);
    for (size_t i = 0; i < totals->column_count; i++)
        series = random_mix(series, totals->columns[i].definition);
    summaries_add_evaluation(estimator->base.context, estimator->options.model_dir, series, &totals->scores);
}

const mr_scores *mr_evaluate_ex(const mr_evaluate_options *given)
{
    mr_evaluate_options options;
    if (!OPTIONS_READ(&options, given))
        return NULL;
    mr_estimator *estimator = options.estimator;
    mr_context *mr = estimator->base.context;
    if (options.batches < 0)
        error_set(&mr->error, MR_INVALID_ARGUMENT, "batches is %" PRId64 "; it must be positive",
                  options.batches);
    score_totals *totals = &estimator->evaluation_scores;
    score_totals_free(totals);
    mr_scope *scope = mr_scope_begin(mr);
    mr_dataset *dataset = input_open(mr, MR_EVALUATE, options.input_fn, options.user_data, options.dataset);
    if (evaluate_once(estimator, dataset, options.batches))
        summarize(estimator, dataset, options.batches);
    mr_scope_end(scope);
    return estimator_conclude(estimator) ? &totals->scores : NULL;
}
