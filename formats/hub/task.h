/* What a configuration says that a model is for: its head, its classes and its loss. */
#ifndef FORMATS_HUB_TASK_H
#define FORMATS_HUB_TASK_H

#include "formats/hub/record.h"

/* Fails for a head that is not supported. */
network_task task_of(const hub_record *record);
int task_classes(const hub_record *record);

/* Changes the configuration to a classifier's. `names`, which may be NULL or short, are those of its outputs.
 */
void task_set_classes(hub_record *record, int classes, const char *const *names);

/* Gives the model its loss, metrics and class names, and an optimizer for fine-tuning. */
bool task_compile(const hub_record *record, mr_model *model);

/* Notes in a classifier's configuration which loss the model has now. */
void task_set_loss(hub_record *record, const mr_model *model);

#endif
