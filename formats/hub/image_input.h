/* The preprocessing that timm or transformers gives an image model.
 *
 * Each function returns a text such as mr_dataset_preprocessing gives, and sets `shape` to the height x width
 * x channels that it yields. A side is MR_UNKNOWN if images keep their size. On failure it returns NULL with
 * the arena's error set; the caller adds the file's name. */
#ifndef FORMATS_HUB_IMAGE_INPUT_H
#define FORMATS_HUB_IMAGE_INPUT_H

#include "core/base/memory.h"

#include <millrace/array.h>

#include <jansson.h>

/* timm's transform for evaluation. */
const char *image_input_of_timm(arena *memory, const json_t *pretrained_cfg, mr_shape *shape);

/* `model_type` is that of config.json, and chooses the processor if its own configuration names none. */
const char *image_input_of_processor(arena *memory, const json_t *preprocessor_config, const char *model_type,
                                     mr_shape *shape);

#endif
