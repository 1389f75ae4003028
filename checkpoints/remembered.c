/* What a model remembers of its data, in a checkpoint or a Keras file. */
#include "checkpoints/remembered.h"

#include "core/base/text/text.h"

#define CLASS_NAMES "millrace/class_names"
#define PREPROCESSING "millrace/preprocessing"

bool remembered_write(hdf5_file *file, const mr_model *model)
{
    error_state *error = model->base.memory.error;
    size_t count = text_count(model->signature.class_names);
    return (!count ||
            hdf5_write_strings(error, file, CLASS_NAMES, NULL, model->signature.class_names, count)) &&
           (!model->signature.preprocessing ||
            hdf5_write_strings(error, file, PREPROCESSING, NULL, &model->signature.preprocessing, 1));
}

bool remembered_read(hdf5_file *file, mr_model *model)
{
    arena scratch = {.error = model->base.memory.error};
    name_list names = {0};
    if ((!hdf5_has(file, CLASS_NAMES) || hdf5_read_strings(&scratch, file, CLASS_NAMES, NULL, &names)) &&
        LIST_PUSH(&scratch, &names, NULL))
        mr_model_set_class_names(model, names.items);
    mr_model_set_preprocessing(
        model, hdf5_has(file, PREPROCESSING) ? hdf5_read_string(&scratch, file, PREPROCESSING, NULL) : NULL);
    arena_free(&scratch);
    return object_ready(model);
}
