/* Where a model's signature meets a dataset: the data is mapped to the model's meaning, or refused. */
#ifndef ESTIMATOR_AGREEMENT_AGREEMENT_H
#define ESTIMATOR_AGREEMENT_AGREEMENT_H

#include "core/model/model.h"

#include <millrace/dataset.h>

/* Fails unless the dataset means what the model's data did. For training, the model then takes on what the
 * dataset adds: new classes, and its preprocessing. `classes` gets the names to number the labels by, which
 * may lie in the arena, or NULL if their own numbers are right. */
bool agreement_reach(mr_model *model, mr_dataset *dataset, mr_mode mode, arena *memory,
                     const char *const **classes);

/* Call it first, once the model has its checkpoint. It gives a model that splits texts by Keras's rules its
 * own vocabulary, where the dataset has left the rules to the default. NULL on failure. */
mr_dataset *agreement_adapt(const mr_model *model, mr_dataset *dataset);

/* classes.c */

bool classes_adopt(mr_model *model, const mr_dataset *dataset, arena *memory);
const char *const *classes_for(const mr_model *model, mr_dataset *dataset, arena *memory);

/* doubts.c */

/* They warn of examples that are scaled twice, of padding that counts, and of a cross-entropy on what are no
 * probabilities. */
void doubt_scaling(const mr_model *model, mr_dataset *dataset);
void doubt_padding(const mr_model *model, const mr_dataset *dataset);
void doubt_losses(const mr_model *model);

#endif
