/* Finding a model's classifier, and putting another in its place. */
#ifndef CORE_APPLICATIONS_NEW_HEAD_H
#define CORE_APPLICATIONS_NEW_HEAD_H

#include "core/model/model.h"

/* mr_model_new_head for a model that is not pretrained. */
mr_model *model_new_head(mr_model *model, int classes);

#endif
