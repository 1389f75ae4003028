/* Learning an example's class without making its inputs. */
#ifndef DATA_TRANSFORMS_LABEL_PLAN_H
#define DATA_TRANSFORMS_LABEL_PLAN_H

#include "data/engine/plan.h"

/* As element_plan_run, but first takes out of the plan the transforms that only change an input. So no image
 * is decoded, unless a callback follows that may look at it. */
element_status label_plan_run(element_plan *plan, mr_element *element);

/* Whether labels are one whole number, or a one-hot row, whose place is then the number. */
bool label_is_class(const mr_array *labels, int64_t *number);

#endif
