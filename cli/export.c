/* millrace export: writes a model in another format. */
#include "commands.h"
#include "json.h"
#include "model_argument.h"

#include <stdlib.h>

int command_export(mr_context *mr, const flags *given)
{
    if (!given->output)
        return usage_error("export needs --output OUT");
    if (mr_model_save(model_from_argument(mr, given->argument, false), given->output) != MR_OK)
        return EXIT_FAILURE;
    mr_log(mr, MR_LOG_INFO, "wrote %s", given->output);
    if (given->json) {
        printf("{\"output\": ");
        print_json_string(given->output);
        printf("}\n");
    }
    return EXIT_SUCCESS;
}
