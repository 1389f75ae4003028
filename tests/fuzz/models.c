/* Fuzz targets for the JSON that describes a model: Keras's, and a checkpoint's own. */
#include "core/context/context.h"
#include "core/model/description/description.h"
#include "core/training/training.h"
#include "formats/keras/read/reader.h"
#include "tests/fuzz/targets.h"

/* What a checkpoint would store of the model must give the same model back. */
static bool survives_a_checkpoint(const fuzz_input *input, mr_model *model)
{
    json_t *description = object_ready(model) ? model_describe(model) : NULL;
    if (!description)
        return false;
    mr_model *again = model_from_description(input->mr, description);
    json_t *second = again ? model_describe(again) : NULL;
    REQUIRE(second ? descriptions_match(&input->mr->error, second, description)
                   : mr_error_code(input->mr) == MR_OUT_OF_MEMORY);
    json_decref(description);
    json_decref(second);
    return true;
}

/* The input is a checkpoint's table of contents, which lies behind its checksum. */
bool fuzz_description(const fuzz_input *input)
{
    json_t *contents = json_loads(fuzz_text(input), 0, NULL);
    mr_model *model = model_from_description(input->mr, json_object_get(contents, "architecture"));
    bool accepted = model && training_restore(model, json_object_get(contents, "training"));
    REQUIRE(accepted == fuzz_succeeded(input));
    json_decref(contents);
    return accepted && survives_a_checkpoint(input, model);
}

/* The input is a config.json, which lies behind an archive's checksum. */
bool fuzz_keras(const fuzz_input *input)
{
    keras_source source = {fuzz_file(input, "config.json", input->bytes, input->size), KERAS_JSON};
    keras_reader reader = {.mr = input->mr, .memory = {.error = &input->mr->error}, .path = source.path};
    reader.unsupported.memory = &reader.memory;
    keras_contents contents;
    keras_part whole;
    mr_model *model = keras_open(&reader, source, true, &contents) && keras_is_model(contents.model)
                          ? keras_read_model(&reader, contents.model, 0, &whole)
                          : NULL;
    bool accepted = model && object_ready(model) && !reader.unsupported.length &&
                    keras_read_training(&reader, contents.training, model);
    keras_close(&contents);
    arena_free(&reader.memory);
    return accepted && survives_a_checkpoint(input, model);
}
