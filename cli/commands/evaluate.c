/* millrace evaluate: the loss and metrics of a model, or of each new checkpoint of a running job. */
#include "commands/commands.h"
#include "job.h"
#include "json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static void print_scores(const flags *given, const mr_scores *scores)
{
    if (!scores)
        return;
    if (given->json) {
        printf("{");
        if (given->follow)
            printf("\"global_step\": %" PRId64 ", ", scores->global_step);
        print_json_members(scores);
        printf("}\n");
    } else {
        if (given->follow)
            printf("step %" PRId64 ": ", scores->global_step);
        for (size_t i = 0; i < scores->count; i++)
            printf("%s %.6g, ", scores->names[i], scores->values[i]);
        printf("over %" PRId64 " examples\n", scores->examples);
    }
    fflush(stdout);
}

int command_evaluate(mr_context *mr, const flags *given)
{
    if (given->follow && given->weights)
        return usage_error("--follow takes its weights from the model directory, so leave out --weights");
    if (given->follow && !is_model_dir(given->argument)) {
        if (access(given->argument, F_OK) == 0 && !is_folder(given->argument))
            return usage_error("--follow needs a model directory, but %s is a file", given->argument);
        mr_log(mr, MR_LOG_WARNING, "waiting for the first checkpoint in %s", given->argument);
        while (!is_model_dir(given->argument))
            usleep(100000);
    }
    job opened = job_open(mr, given, SOURCE_EVALUATION);
    mr_estimator_new_options options = job_estimator_options(&opened, given);
    options.model_dir = is_model_dir(given->argument) && !given->weights ? given->argument : NULL;
    mr_estimator *estimator = mr_estimator_new_ex(&options);
    do
        print_scores(given, mr_evaluate(estimator, .dataset = opened.batches));
    while (given->follow && mr_wait_for_checkpoint(estimator, 0));
    return EXIT_SUCCESS;
}
