/* millrace train: trains or resumes, and saves the result. */
#include "commands/commands.h"
#include "job.h"
#include "outputs.h"
#include "signals.h"
#include "train_report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_HOOKS = 8,
    MOST_CLASS_WEIGHTS = 4096,
};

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

static bool balances(const flags *given)
{
    const char *const *words = given->class_weights;
    return words && words[0] && !words[1] && strcmp(words[0], "balanced") == 0;
}

static bool validates(const flags *given)
{
    return given->validation_data || given->validation_split.set;
}

/* It is called once the model has its checkpoint or warm start, and again once it has taken on the data's
 * preprocessing. */
static mr_dataset *batches(mr_context *mr, const mr_input_request *request)
{
    job *opened = request->user_data;
    const flags *given = opened->given;
    if (request->mode == MR_TRAIN) {
        job_follow_model(opened, SOURCE_TRAINING);
        return opened->batches;
    }
    source_defaults like_training = opened->defaults;
    like_training.preprocessing = mr_model_preprocessing(opened->model);
    flags for_validation = *given;
    for_validation.masks = given->validation_masks;
    mr_dataset *source = given->validation_data
                             ? source_open(mr, &for_validation, given->validation_data, like_training)
                             : opened->source;
    return source_batches(mr, given, source, like_training, SOURCE_VALIDATION);
}

/* Whatever would stop the saving must come to light before the training. */
static void check_save(mr_run *run, void *user_data)
{
    const job *opened = user_data;
    (void)run;
    mr_model_check_save(opened->model, opened->given->save, opened->given->save_dtype,
                        opened->given->save_adapter);
}

/* A checkpoint or a warm start brings its own names, and new classes take outputs. */
static void check_class_names(mr_run *run, void *user_data)
{
    const job *opened = user_data;
    const char *const *now = mr_model_class_names(opened->model);
    const char *const *wanted = opened->given->class_names;
    size_t i = 0;
    while (now && now[i] && wanted[i] && strcmp(now[i], wanted[i]) == 0)
        i++;
    if (wanted[i])
        mr_error_raise(
            run->context,
            "output %zu is to stand for \"%s\", but the run, the warm start or the data has other classes; "
            "correct --class-names or leave it out",
            i, wanted[i]);
}

static void list_hooks(job *opened, mr_hook *hooks[MOST_HOOKS])
{
    mr_context *mr = opened->context;
    const flags *given = opened->given;
    mr_optional maximize = {given->monitor_mode != 0, given->monitor_mode - 1};
    if (given->class_names)
        *hooks++ = mr_hook_new(mr, "--class-names", .begin = check_class_names, .user_data = opened);
    if (given->save)
        *hooks++ = mr_hook_new(mr, "--save", .begin = check_save, .user_data = opened);
    if (given->reduce_on_plateau)
        *hooks++ = mr_reduce_on_plateau(mr, (int)given->reduce_on_plateau, .monitor = given->monitor,
                                        .maximize = maximize);
    if (given->early_stopping)
        *hooks++ = mr_early_stopping(mr, (int)given->early_stopping, given->monitor, maximize);
    if (validates(given))
        *hooks++ = mr_keep_best(mr, .monitor = given->monitor, .maximize = maximize);
    if (given->history)
        *hooks++ = mr_csv_history(mr, given->history);
    *hooks = NULL;
}

/* Returns the path of the file that it wrote, or NULL. An interrupted run's work is in its model directory,
 * but without one, the file is all that keeps it. */
static const char *save(const job *opened, const mr_train_result *result)
{
    const flags *given = opened->given;
    if (!result || !given->save || (result->stop_reason == MR_STOP_INTERRUPTED && given->model_dir))
        return NULL;
    if (given->round && given->round < result->round) { /* the model has a later round's weights */
        if (access(given->save, F_OK) != 0)
            mr_error_raise(opened->context, "%s was not written, since its round is past", given->save);
        return NULL;
    }
    if (result->has_other_input && !result->steps && result->stop_reason != MR_STOP_INTERRUPTED)
        mr_error_raise(opened->context, "%s was not written, since %s holds a finished run on other data",
                       given->save, given->model_dir);
    return mr_model_save(opened->model, given->save, given->save_dtype, given->save_adapter) == MR_OK
               ? given->save
               : NULL;
}

static int train(job *opened, mr_numbers class_weights)
{
    mr_context *mr = opened->context;
    const flags *given = opened->given;
    mr_hook *hooks[MOST_HOOKS];
    list_hooks(opened, hooks);
    mr_estimator_new_options options = job_estimator_options(opened, given);
    mr_estimator *estimator = mr_estimator_new_ex(&options);

    stop_on_signals(estimator);
    const mr_train_result *result =
        mr_train(estimator, batches, opened, .max_steps = given->max_steps, .steps = given->steps,
                 .epochs = given->epochs || given->max_steps || given->steps ? given->epochs : 1,
                 .steps_per_epoch = given->steps_per_epoch, .class_weights = class_weights, .hooks = hooks,
                 .round = given->round, .evaluate = validates(given),
                 .evaluate_every_steps = given->evaluate_every, .new_preprocessing = given->new_preprocessing,
                 .class_weighting = balances(given) ? "balanced" : NULL);
    const char *saved = save(opened, result);
    stop_on_signals(NULL);
    if (!result || mr_error_code(mr))
        return EXIT_FAILURE;
    if (given->json)
        train_report_json(mr, result, saved);
    else
        train_report_text(result, saved);
    return result->stop_reason == MR_STOP_INTERRUPTED ? signal_status() : EXIT_SUCCESS;
}

int command_train(mr_context *mr, const flags *given)
{
    double class_weights[MOST_CLASS_WEIGHTS];
    size_t class_count = 0;
    if (given->validation_data && given->validation_split.set)
        return usage_error("give --validation-data or --validation-split, not both");
    if (!given->validation_masks != !(given->masks && given->validation_data))
        return usage_error("--validation-masks is for --masks with --validation-data, which need it");
    if (!validates(given) && (given->early_stopping || given->reduce_on_plateau || given->monitor ||
                              given->monitor_mode || given->evaluate_every))
        return usage_error("watching evaluations needs --validation-data or --validation-split");
    if (!given->save && (given->save_dtype || given->save_adapter))
        return usage_error("--save-dtype and --save-adapter need --save DIR/");
    if (!balances(given) && !read_class_weights(given->class_weights, class_weights, &class_count))
        return usage_error("--class-weights takes \"balanced\", or up to %d numbers, one for each class",
                           MOST_CLASS_WEIGHTS);
    refuse_same_file(mr, given->save, given->warm_start, "the model of the warm start");
    if (is_folder(given->argument))
        refuse_same_file(mr, given->save, given->argument, "the model that it is trained from");
    refuse_same_file(mr, given->save, given->model_dir, "the model directory");
    refuse_same_file(mr, given->save, given->history, "the history");

    job opened = job_open(mr, given, SOURCE_TRAINING);
    const char *outputs[] = {given->model_dir, given->save, given->history};
    for (size_t i = 0; is_folder(given->data) && i < sizeof outputs / sizeof *outputs; i++)
        refuse_output_in_class(mr, outputs[i], given->data, opened.source);
    int status = train(&opened, (mr_numbers){class_count, class_weights});
    job_close(&opened);
    return status;
}
