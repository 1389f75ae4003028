/* A command's MODEL, where there is no data to size it for. */
#include "model_argument.h"

#include <unistd.h>

mr_model *model_from_argument(mr_context *mr, const char *argument, bool skip_optimizer_state)
{
    if (mr_is_application(argument) && access(argument, F_OK) != 0)
        return mr_application(mr, argument);
    return mr_model_load(mr, argument, .skip_optimizer_state = skip_optimizer_state);
}
