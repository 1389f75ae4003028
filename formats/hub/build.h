/* From a record to a model's layers. */
#ifndef FORMATS_HUB_BUILD_H
#define FORMATS_HUB_BUILD_H

#include "formats/hub/record.h"

/* The model that the configuration describes. It shares the layers of `donor`, which may be NULL, except the
 * classifier; the others have no values yet. `net` gets what building has found. */
mr_model *hub_build(mr_context *mr, const hub_record *record, const mr_model *donor, network *net);

/* The preprocessing of a model that reads images, and the shape that it gives them. */
const char *hub_image_input(const hub_record *record, mr_shape *shape);

#endif
