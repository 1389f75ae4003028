/* What the command does for a pretrained model that it does for no other. */
#include "pretrained.h"

#include <fnmatch.h>
#include <string.h>

const char *pretrained_revision(const char *argument, const char *origin)
{
    size_t length = strlen(argument);
    bool is_of_name = origin && strncmp(origin, argument, length) == 0 && origin[length] == '@';
    return is_of_name && !is_folder(argument) ? origin : argument;
}

static bool has_task(mr_model *model, const char *pattern)
{
    const char *task = mr_model_task(model);
    return task && fnmatch(pattern, task, FNM_EXTMATCH) == 0;
}

int64_t pretrained_batch_size(mr_model *model)
{
    return has_task(model, "text-generation")                             ? 4
           : has_task(model, "@(text-classification|feature-extraction)") ? 16
                                                                          : 0;
}

void pretrained_fit_head(job *opened, source_use use)
{
    const flags *given = opened->given;
    bool models_language = has_task(opened->model, "text-generation");
    if (given->new_preprocessing && !has_task(opened->model, "image-*"))
        mr_error_raise(opened->context, "--new-preprocessing would drop the model's tokenizer; name other "
                                        "columns with --text and --label");
    bool learns = use == SOURCE_TRAINING || use == SOURCE_INSPECTION;
    if (!learns || (models_language && !given->new_head && !given->label))
        return;
    /* A language model's source leaves the labels out. */
    mr_dataset *source = models_language
                             ? source_open(opened->context, given, given->data, (source_defaults){0})
                             : opened->source;
    bool is_quantity = given->loss && fnmatch("@(mse|mae|mape|msle|mean*|huber|log*cosh|poisson)",
                                              given->loss, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
    opened->model = mr_model_fit_head(opened->model, given->skip_bad ? mr_dataset_skip_bad(source) : source,
                                      is_quantity, given->new_head);
}
