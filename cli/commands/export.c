/* millrace export: writes a model in another format. */
#include "commands/commands.h"
#include "json.h"
#include "model_argument.h"
#include "outputs.h"

#include <fnmatch.h>
#include <stdlib.h>

static bool is_for_keras2(const char *path)
{
    return fnmatch("*.@(h5|hdf5)", path, FNM_CASEFOLD | FNM_EXTMATCH) == 0 &&
           fnmatch("*.weights.h5", path, FNM_CASEFOLD) != 0;
}

int command_export(mr_context *mr, const flags *given)
{
    if (!given->output)
        return usage_error("export needs --output OUT");
    refuse_same_file(mr, given->output, given->argument, "the model that it is made from");
    if (mr_model_save(model_from_argument(mr, given->argument, false), given->output, given->save_dtype,
                      given->save_adapter) != MR_OK)
        return EXIT_FAILURE;
    mr_log(mr, MR_LOG_INFO, "wrote %s%s", given->output,
           is_for_keras2(given->output) ? ", for Keras 2 (tf_keras)" : "");
    if (given->json)
        print_json_output(mr, given->output);
    return EXIT_SUCCESS;
}
