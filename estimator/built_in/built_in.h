/* Fitting a built-in network to a dataset: its inputs to the arrays, and its objective to the labels. */
#ifndef ESTIMATOR_BUILT_IN_BUILT_IN_H
#define ESTIMATOR_BUILT_IN_BUILT_IN_H

#include "core/applications/sized.h"
#include "estimator/model_files/label_survey.h"

#include <millrace/applications.h>

typedef struct fitting {
    const mr_application_for_options *options;
    const sized_network *network;
    network_plan plan;
    symbol_list entrances; /* the model's inputs */
} fitting;

/* inputs.c */

/* Gives the plan an input for "x" and for each "inputs/NAME". */
bool inputs_fit(fitting *self);

/* Whether a table's columns have been standardized. */
bool inputs_are_encoded(const mr_dataset *dataset);

/* The steps that follow each window in its labels; 0 if the examples are no windows. */
int inputs_horizon(mr_dataset *dataset);

/* objective.c */

/* What the outputs stand for, and how they are judged. */
typedef struct objective {
    int outputs;
    const char *activation, *loss;
    const char *metrics[3];
    const char *const *class_names; /* for labels that are numbers */
    int past_targets;               /* as in the plan */
    const moments *targets;         /* for quantities */
} objective;

bool objective_choose(const fitting *self, objective *chosen);

/* Ends the network with the objective's outputs, and compiles it. */
mr_model *objective_finish(fitting *self, const objective *chosen, mr_symbol *scores);

#endif
