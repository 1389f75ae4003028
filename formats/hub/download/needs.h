/* Which of a model's files Millrace needs, and seeing to it that a snapshot has them. */
#ifndef FORMATS_HUB_DOWNLOAD_NEEDS_H
#define FORMATS_HUB_DOWNLOAD_NEEDS_H

#include "core/base/text/text.h"
#include "formats/hub/download/blob.h"

typedef struct gathering {
    mr_context *mr; /* for its log; errors are those of the cache's arena */
    model_cache cache;
    remote *hub;  /* NULL to look in the cache alone, where a needed file that is missing is an error */
    text unknown; /* the names of optional files about which the cache alone could not tell */
} gathering;

/* Everything but the weights. Gather those last: a snapshot that has them is then known to have the rest. */
bool gather_configuration(gathering *self);
bool gather_weights(gathering *self);

#endif
