/* Weight constraints: what they do to a weight, and their form in JSON. */
#ifndef CORE_MODEL_OPTIONS_CONSTRAINT_H
#define CORE_MODEL_OPTIONS_CONSTRAINT_H

#include "core/graph/graph.h"

#include <millrace/model.h>

#include <jansson.h>

#define CONSTRAINT_EXPECTED "MaxNorm, MinMaxNorm, NonNeg or UnitNorm, with usable options of its own"

/* Fills in the defaults, and makes the kind Keras's class name, which lasts for ever. False if the kind is
 * unknown, or an option is out of range or of another kind. */
bool constraint_complete(mr_constraint *constraint);

/* Keras's form: a name, an object, or null for none. What is read is complete. Only a constraint that can be
 * completed is written. */
bool constraint_from_json(const json_t *source, mr_constraint *constraint);
json_t *constraint_to_json(mr_constraint constraint);

/* The weight's values under a complete constraint. Fails if they lack one of its axes. */
mr_tensor *constraint_apply(const mr_constraint *constraint, mr_tensor *values);

#endif
