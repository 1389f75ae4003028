/* A model's signature in a checkpoint or a Keras file. */
#include "core/model/signature_file.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"

#define CLASS_NAMES "millrace/class_names"
#define PREPROCESSING "millrace/preprocessing"
#define PRETRAINED "millrace/pretrained"
#define FACTS "millrace/facts"

static json_t *with_target_scales(json_t *facts, mr_numbers scales)
{
    if (!scales.count)
        return facts;
    json_t *list = json_array();
    for (size_t i = 0; i < scales.count; i++)
        list = json_appended(list, json_real(scales.values[i]));
    return json_with(facts, "target_scales", list);
}

static bool write_facts(hdf5_file *file, const mr_model *model)
{
    const signature *own = &model->signature;
    run_point run = signature_run(model);
    if (!own->preprocessing && !own->has_numbered_classes && !own->has_unscaled_input &&
        !own->target_scales.count && !run.identity)
        return true;
    arena scratch = {.error = model->base.memory.error};
    json_t *facts =
        json_pack("{sb sb sI sI}", "numbered_classes", own->has_numbered_classes, "unscaled_input",
                  own->has_unscaled_input, "run", (json_int_t)run.identity, "step", (json_int_t)run.step);
    facts = with_target_scales(facts, own->target_scales);
    const char *spelled = json_text(&scratch, facts, JSON_COMPACT);
    bool written = spelled && hdf5_write_strings(scratch.error, file, FACTS, NULL, &spelled, 1);
    json_decref(facts);
    arena_free(&scratch);
    return written;
}

bool remembered_write(hdf5_file *file, const mr_model *model)
{
    error_state *error = model->base.memory.error;
    const signature *own = &model->signature;
    size_t count = text_count(own->class_names);
    return (!count || hdf5_write_strings(error, file, CLASS_NAMES, NULL, own->class_names, count)) &&
           (!own->preprocessing ||
            hdf5_write_strings(error, file, PREPROCESSING, NULL, &own->preprocessing, 1)) &&
           (!own->pretrained || hdf5_write_strings(error, file, PRETRAINED, NULL, &own->pretrained, 1)) &&
           write_facts(file, model);
}

static const char *string_if_present(arena *memory, hdf5_file *file, const char *path)
{
    return hdf5_has(file, path) ? hdf5_read_string(memory, file, path, NULL) : NULL;
}

static mr_numbers read_target_scales(arena *memory, const json_t *list)
{
    size_t count = json_array_size(list);
    double *scales = count ? arena_allocate(memory, count, sizeof *scales) : NULL;
    for (size_t i = 0; scales && i < count; i++)
        if (!((scales[i] = json_number_value(json_array_get(list, i))) > 0))
            error_set(memory->error, MR_BAD_DATA, FACTS " is damaged: a target's scale must be above 0");
    return (mr_numbers){scales ? count : 0, scales};
}

bool remembered_load(arena *memory, hdf5_file *file, signature *stored)
{
    name_list names = {0};
    if (hdf5_has(file, CLASS_NAMES) && hdf5_read_strings(memory, file, CLASS_NAMES, NULL, &names))
        (void)LIST_PUSH(memory, &names, NULL);
    *stored = (signature){.class_names = names.items,
                          .preprocessing = string_if_present(memory, file, PREPROCESSING),
                          .pretrained = string_if_present(memory, file, PRETRAINED)};
    const char *spelled = string_if_present(memory, file, FACTS);
    json_t *facts = spelled ? json_parse(memory->error, spelled, 0, NULL) : NULL;
    /* Format 1 has no facts, but only training left a preprocessing there, and it left any names too. */
    stored->has_numbered_classes = facts ? json_is_true(json_object_get(facts, "numbered_classes"))
                                         : stored->preprocessing && !stored->class_names;
    stored->has_unscaled_input = json_is_true(json_object_get(facts, "unscaled_input"));
    stored->target_scales = read_target_scales(memory, json_object_get(facts, "target_scales"));
    stored->run = (run_point){(uint64_t)json_integer_value(json_object_get(facts, "run")),
                              json_integer_value(json_object_get(facts, "step"))};
    json_decref(facts);
    return !memory->error->code;
}

bool remembered_read(hdf5_file *file, mr_model *model)
{
    arena scratch = {.error = model->base.memory.error};
    signature stored;
    if (remembered_load(&scratch, file, &stored)) {
        model->signature.pretrained = arena_string(&model->signature.memory, stored.pretrained);
        mr_model_set_class_names(model, stored.class_names);
        mr_model_set_preprocessing(model, stored.preprocessing);
        model->signature.has_numbered_classes = stored.has_numbered_classes;
        model->signature.has_unscaled_input = stored.has_unscaled_input;
        signature_set_target_scales(model, stored.target_scales);
        signature_set_run(model, stored.run);
    }
    arena_free(&scratch);
    return object_ready(model);
}
