/* millrace train: trains or resumes, and saves the result. */
#include "commands/commands.h"
#include "job.h"
#include "json.h"
#include "signals.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_HOOKS = 8,
    MOST_CLASS_WEIGHTS = 4096,
};

/* A mistake in the name must not come to light only after the training. */
static void check_save_path(mr_context *mr, const flags *given)
{
    if (fnmatch("*.@(keras|h5|hdf5|onnx)", given->save, FNM_CASEFOLD | FNM_EXTMATCH) != 0)
        mr_error_raise(mr, "%s: end the name with .keras for Keras 3, .h5 for Keras 2, or .onnx",
                       given->save);
    char copy[4096];
    snprintf(copy, sizeof copy, "%s", given->save);
    const char *folder = dirname(copy);
    bool will_be_made = given->model_dir && strncmp(given->model_dir, folder, strlen(folder)) == 0 &&
                        strchr("/", given->model_dir[strlen(folder)]);
    if (access(folder, W_OK | X_OK) != 0 && !(will_be_made && errno == ENOENT))
        mr_error_raise(mr, "%s: cannot write in %s: %s; choose another place", given->save, folder,
                       strerror(errno));
}

static bool read_class_weights(const char *const *words, double *values, size_t *count)
{
    for (*count = 0; words && words[*count]; ++*count) {
        char *end;
        if (*count == MOST_CLASS_WEIGHTS)
            return false;
        values[*count] = strtod(words[*count], &end);
        if (*end || end == words[*count])
            return false;
    }
    return true;
}

static mr_dataset *validation_batches(mr_context *mr, const flags *given, const job *opened)
{
    source_defaults like_training = opened->defaults;
    like_training.preprocessing = mr_dataset_preprocessing(opened->batches);
    mr_dataset *source = given->validation_data
                             ? source_open(mr, given, given->validation_data, like_training)
                             : opened->source;
    return source_batches(mr, given, source, like_training, SOURCE_VALIDATION);
}

static void list_hooks(mr_context *mr, const flags *given, bool validates, mr_hook *hooks[MOST_HOOKS])
{
    if (given->reduce_on_plateau)
        *hooks++ = mr_reduce_on_plateau(mr, (int)given->reduce_on_plateau, .monitor = given->monitor);
    if (given->early_stopping)
        *hooks++ = mr_early_stopping(mr, (int)given->early_stopping, .monitor = given->monitor);
    if (validates)
        *hooks++ = mr_keep_best(mr, .monitor = given->monitor);
    if (given->history)
        *hooks++ = mr_csv_history(mr, given->history);
    *hooks = NULL;
}

static void print_json(const mr_train_result *result)
{
    static const char *const reasons[] = {"max_steps", "end_of_data", "early_stopping", "interrupted"};
    static const char *const cache_uses[] = {"off", "hit", "miss"};
    printf("{\"global_step\": %" PRId64 ", \"examples\": %" PRId64 ", \"loops\": %" PRId64
           ", \"stop_reason\": \"%s\"",
           result->global_step, result->examples, result->loops, reasons[result->stop_reason]);
    printf(result->resumed_from < 0 ? ", \"resumed_from\": null" : ", \"resumed_from\": %" PRId64,
           result->resumed_from);
    const struct {
        const char *key;
        double value;
    } numbers[] = {
        {"loss", result->loss},
        {"skipped_steps", (double)result->skipped_steps},
        {"seconds", result->seconds},
        {"compute_seconds", result->compute_seconds},
        {"input_seconds", result->input_seconds},
        {"hook_seconds", result->hook_seconds},
        {"evaluation_seconds", result->evaluation_seconds},
        {"save_seconds", result->save_seconds},
        {"compile_seconds", result->compile_seconds},
    };
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        printf(", \"%s\": ", numbers[i].key);
        print_json_number(numbers[i].value);
    }
    printf(", \"cache\": \"%s\", \"metrics\": ", cache_uses[result->cache]);
    print_json_scores(result->metrics);
    printf(", \"evaluation\": ");
    print_json_scores(result->evaluation);
    printf(", \"profile\": ");
    print_json_scores(result->profile);
    printf(", \"stages\": [");
    for (size_t i = 0; i < result->stage_count; i++) {
        const mr_stage_profile *stage = result->stages[i];
        printf("%s{\"device\": \"%s\", \"seconds\": %.6g, \"idle_share\": %.4f}", i ? ", " : "",
               stage->device, stage->seconds, stage->idle_share);
    }
    printf("]}\n");
}

static void print_share(const char *name, double seconds, double total)
{
    printf("  %-36s %9.3f s %5.1f%%\n", name, seconds, total > 0 ? 100 * seconds / total : 0);
}

static void print_text(const mr_train_result *result)
{
    printf("step %" PRId64, result->global_step);
    for (size_t i = 0; i < result->metrics->count; i++)
        printf(", %s %.5g", result->metrics->names[i], result->metrics->values[i]);
    for (size_t i = 0; result->evaluation && i < result->evaluation->count; i++)
        printf(", val_%s %.5g", result->evaluation->names[i], result->evaluation->values[i]);
    printf("\n");
    if (!result->profile)
        return;
    double total = result->compute_seconds + result->input_seconds;
    print_share("(waiting for input)", result->input_seconds, total);
    for (size_t i = 0; i < result->profile->count; i++)
        print_share(result->profile->names[i], result->profile->values[i], total);
    for (size_t i = 0; i < result->stage_count; i++)
        printf("  stage %-2zu on %-24s %9.3f s, idle %.1f%%\n", i, result->stages[i]->device,
               result->stages[i]->seconds, 100 * result->stages[i]->idle_share);
}

int command_train(mr_context *mr, const flags *given)
{
    bool validates = given->validation_data || given->validation_split.set;
    double class_weights[MOST_CLASS_WEIGHTS];
    size_t class_count;
    if (given->validation_data && given->validation_split.set)
        return usage_error("give --validation-data or --validation-split, not both");
    if (!validates &&
        (given->early_stopping || given->reduce_on_plateau || given->monitor || given->evaluate_every))
        return usage_error("watching evaluations needs --validation-data or --validation-split");
    if (!read_class_weights(given->class_weights, class_weights, &class_count))
        return usage_error("--class-weights takes up to %d numbers, one for each class", MOST_CLASS_WEIGHTS);
    if (given->save && mr_rank() == 0)
        check_save_path(mr, given);

    job opened = job_open(mr, given, SOURCE_TRAINING);
    mr_dataset *validation = validates ? validation_batches(mr, given, &opened) : NULL;
    mr_hook *hooks[MOST_HOOKS];
    list_hooks(mr, given, validates, hooks);
    mr_estimator_new_options options = job_estimator_options(&opened, given);
    mr_estimator *estimator = mr_estimator_new_ex(&options);

    stop_on_signals(estimator);
    const mr_train_result *result =
        mr_train(estimator, .dataset = opened.batches, .max_steps = given->max_steps, .steps = given->steps,
                 .epochs = given->epochs || given->max_steps || given->steps ? given->epochs : 1,
                 .steps_per_epoch = given->steps_per_epoch, .class_weights = {class_count, class_weights},
                 .hooks = hooks, .round = given->round, .evaluate = validates,
                 .evaluation_dataset = validation, .evaluate_every_steps = given->evaluate_every);
    int status = restore_signals();
    /* An interrupted run's work is in its model directory. Without one, this file is all that keeps it. */
    if (result && given->save && (result->stop_reason != MR_STOP_INTERRUPTED || !given->model_dir))
        mr_model_save(opened.model, given->save);
    if (!result || mr_error_code(mr))
        return EXIT_FAILURE;
    (given->json ? print_json : print_text)(result);
    return result->stop_reason == MR_STOP_INTERRUPTED ? status : EXIT_SUCCESS;
}
