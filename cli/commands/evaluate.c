/* millrace evaluate: the loss and metrics of a model, or of each new checkpoint of a running job. */
#include "commands/commands.h"
#include "job.h"
#include "json.h"
#include "terminal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static void print_text(const flags *given, const mr_scores *scores)
{
    if (given->follow)
        printf("step %" PRId64 ": ", scores->global_step);
    for (size_t i = 0; i < scores->count; i++) {
        print_name(scores->names[i], 0);
        printf(" %.6g, ", scores->values[i]);
    }
    printf("over %" PRId64 " examples\n", scores->examples);
}

static void print_scores(mr_context *mr, const flags *given, const mr_scores *scores)
{
    if (scores && given->json && given->follow)
        print_json(
            mr, json_with_member(json_of_scores(scores), "global_step", json_integer(scores->global_step)));
    else if (scores && given->json)
        print_json(mr, json_of_scores(scores));
    else if (scores)
        print_text(given, scores);
    fflush(stdout);
}

int command_evaluate(mr_context *mr, const flags *given)
{
    if (given->follow && job_overrides_model(given))
        return usage_error(
            "--follow takes the model from its directory, so leave out --weights, --class-names "
            "and --new-preprocessing");
    if (given->follow && !is_model_dir(given->argument)) {
        if (access(given->argument, F_OK) == 0 && !is_folder(given->argument))
            return usage_error("--follow needs a model directory, but %s is a file", given->argument);
        mr_log(mr, MR_LOG_WARNING, "waiting for the first checkpoint in %s", given->argument);
        while (!is_model_dir(given->argument))
            usleep(100000);
    }
    job opened = job_open(mr, given, SOURCE_EVALUATION);
    mr_estimator_new_options options = job_estimator_options(&opened, given);
    options.model_dir = is_model_dir(given->argument) && !job_overrides_model(given) ? given->argument : NULL;
    mr_estimator *estimator = mr_estimator_new_ex(&options);
    do
        print_scores(mr, given, mr_evaluate(estimator, .dataset = opened.batches));
    while (given->follow && mr_wait_for_checkpoint(estimator, 0));
    job_close(&opened);
    return EXIT_SUCCESS;
}
