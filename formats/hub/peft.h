/* Writing a model's LoRA adapters as PEFT does. */
#ifndef FORMATS_HUB_PEFT_H
#define FORMATS_HUB_PEFT_H

#include "formats/hub/record.h"
#include "formats/hub/write_weights.h"

#define PEFT_CONFIG_FILE "adapter_config.json"
#define PEFT_WEIGHTS_FILE "adapter_model.safetensors"

/* Turns the list of all a model's weights into that of the adapter's, and returns its configuration. */
json_t *peft_describe(const hub_record *record, const mr_model *model, placed_weights *weights);

#endif
