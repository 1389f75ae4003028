/* A multilayer perceptron, for tables and any other rows of numbers. */
#include "core/applications/sized.h"

static mr_symbol *build(const network_plan *plan)
{
    symbol_list rows = {0};
    for (size_t i = 0; i < plan->inputs.count; i++)
        (void)LIST_PUSH(plan->memory, &rows, sized_features(plan, &plan->inputs.items[i]));
    return sized_outputs(plan, sized_hidden(plan, sized_join(plan, &rows)));
}

const sized_network mlp_network = {build, .learning_rate = 0.002};
