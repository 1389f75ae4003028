/* The arguments of a sound call of any public function. */
#include "tests/api/arguments.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A call gets its first handle, and a plain function all of them. This is what it needs besides:
 * `field=value`, or `field` for the sample of its type. Functions are named without "mr_". */
static const struct {
    const char *functions, *words;
} needs[] = {
    {"add_metric|add_prediction|variable|hook_new|element_find|element_set|feature|label", "name=x"},
    {"application|is_application", "name=convnet"},
    {"application_for", "name=mlp"},
    {"apply", "layer=identity"},
    {"assign", "variable=variable"},
    {"benchmark", "repeats=2 seconds=0.0001"},
    {"benchmark|train|evaluate|predict", "input_fn"},
    {"builder_option", "key=size fallback=1"},
    {"center_crop|random_crop|resizing|dataset_resize|dataset_crop", "height=1 width=1"},
    {"checkpoints", "model_dir=run"},
    {"class_names_read", "path=list.csv"},
    {"csv_history", "path=history.csv"},
    {"custom_layer", "class_name=Own function"},
    {"dataset_arrays", "x=x"},
    {"dataset_array_file", "path=seeds/npy/floats"},
    {"dataset_batch|dataset_bucket", "batch_size=2"},
    {"dataset_batch_size", "dataset=batches"},
    {"dataset_column|dataset_category_count", "dataset=encoded column=x1"},
    {"dataset_encode_columns", "dataset=columns"},
    {"dataset_filter", "keep"},
    {"dataset_generate", "generate size=1"},
    {"dataset_idx", "path=seeds/idx/images"},
    {"dataset_image_files", "paths count=1"},
    {"dataset_image_folder|dataset_text_folder", "path=texts"},
    {"dataset_image_list|dataset_open", "path=list.csv"},
    {"dataset_interleave", "datasets"},
    {"dataset_map", "map"},
    {"dataset_masks", "images=images masks=masks"},
    {"dataset_normalize", "convention=tf"},
    {"dataset_pad_sequences|dataset_window", "length=2"},
    {"dataset_prefetch", "depth=1"},
    {"dataset_preview", "dataset=photos path=preview.png"},
    {"dataset_rename", "name=x"},
    {"dataset_repeat|dataset_take|dataset_skip|dataset_shard", "count=1"},
    {"dataset_reshape|input|variable|op_constant|op_random_uniform|element_set|shape_size", "shape=2"},
    {"dataset_split", "validation_share=0.5"},
    {"dataset_stream", "next"},
    {"dataset_strings", "strings count=1"},
    {"dataset_table", "path=seeds/table/numbers"},
    {"dataset_text_lines", "path=texts/a/1.txt"},
    {"dataset_tfrecord", "pattern=records/data.tfrecord"},
    {"dataset_tokenize", "dataset=sentences"},
    {"dataset_zip", "second=other_names"},
    {"dataset_@(decode_image|resize|crop|rand_augment|random_!(mix))", "dataset=photos"},
    {"dataset_random_mix", "dataset=batches mixup=1"},
    {"estimator_compile", "mode=2"},
    {"dense|lstm|gru|simple_rnn", "units=2"},
    {"*conv[12]d*", "filters=2 kernel_size=1"},
    {"bidirectional|time_distributed", "layer"},
    {"dot", "axes=1"},
    {"einsum_dense", "equation=ab,bc->ac output_shape=2"},
    {"embedding", "input_dim=2 output_dim=2"},
    {"error_raise|element_fail|log", "format=text"},
    {"functional", "outputs=outputs"},
    {"gated_feed_forward", "units=2"},
    {"generate", "estimator=writer prompt=a max_new_tokens=1"},
    {"iterator_accepts|iterator_restore", "saved=cursor size=48"},
    {"iterator_write", "path=examples.h5"},
    {"model_add_lora", "model=loaded rank=1"},
    {"model_add_metric", "metric=accuracy"},
    {"model_cut", "layer_name=dense"},
    {"model_find_weight", "name=dense/bias"},
    {"model_fit_head", "model=pretrained dataset"},
    {"model_from_fn|register_layer|register_loss", "name=own function"},
    {"model_load|model_load_weights|model_save|model_check_save", "path=model.keras"},
    {"model_new_head", "classes=2"},
    {"model_set_stage|model_set_trainable", "pattern=dense"},
    {"model_set_weight", "values=dense/kernel"},
    {"multi_head_attention", "num_heads=1 key_dim=1"},
    {"normalization_adapt", "layer=normalization dataset"},
    {"op_attention", "queries=heads keys=heads values=heads"},
    {"op_broadcast_to|op_reshape", "shape=2,2"},
    {"op_concatenate|op_slice", "count=1 step=1"},
    {"op_constant", "values"},
    {"op_one_hot", "classes=2"},
    {"op_scan", "step"},
    {"op_transpose", "order=1,0"},
    {"operation", "function=exp"},
    {"optimizer_new", "kind=adam"},
    {"permute", "dims=1"},
    {"position_embedding", "sequence_length=4 output_dim=2"},
    {"predict_arrays", "inputs count=1"},
    {"predictions_write", "path=predictions.h5"},
    {"random_rotation|random_brightness|random_contrast", "factor=0.1"},
    {"random_translation|random_zoom", "height_factor=0.1 width_factor=0.1"},
    {"repeat_vector", "n=2"},
    {"rescaling", "scale=2"},
    {"reshape", "target_shape=32"},
    {"run_set_learning_rate", "learning_rate=0.1"},
    {"schedule_new", "kind=CosineDecay decay_steps=10"},
    {"score", "name=loss"},
    {"self_attention", "num_heads=1"},
    {"wait_for_checkpoint", "estimator=follower"},
};

bool name_matches(const char *patterns, const char *name)
{
    char any_of[1024];
    snprintf(any_of, sizeof any_of, "@(%s)", patterns);
    return fnmatch(any_of, name, FNM_EXTMATCH) == 0;
}

const char *field_type(const api_field *field)
{
    return field->type + (strncmp(field->type, "const ", 6) == 0 ? 6 : 0);
}

bool field_is_handle(const api_field *field)
{
    return name_matches("mr_*\\*", field_type(field)) &&
           !name_matches("*_fn *|mr_array *", field_type(field));
}

static mr_shape parse_shape(char *sizes)
{
    mr_shape shape = {0};
    for (char *size; (size = strsep(&sizes, ","));)
        shape.dims[shape.rank++] = strtol(size, NULL, 10);
    return shape;
}

static void set_field(samples *from, const api_field *field, void *place, char *value)
{
    static const float values[4];
    const char *type = field_type(field);
    double number = value ? text_to_number(value, NULL) : 0;
    if (text_equal(type, "char *"))
        *(const char **)place = value;
    else if (strchr(type, '*') || !value)
        assert_true(sample_make(from, value ? value : type, place));
    else if (text_equal(type, "double"))
        *(double *)place = number;
    else if (text_equal(type, "mr_shape"))
        *(mr_shape *)place = parse_shape(value);
    else if (text_equal(type, "mr_numbers"))
        *(mr_numbers *)place = (mr_numbers){1, arena_copy(from->memory, &number, 1, sizeof number)};
    else if (text_equal(type, "mr_array"))
        *(mr_array *)place = (mr_array){value, MR_FLOAT32, MR_SHAPE(2, 2), values};
    else if (name_matches("int64_t|size_t", type))
        *(int64_t *)place = (int64_t)number;
    else
        *(int *)place = (int)number;
}

static void set_fields(samples *from, const api_function *function, char *arguments, char *words)
{
    for (char *value; (value = strsep(&words, " "));) {
        const char *name = strsep(&value, "=");
        for (const api_field *field = function->fields; field->name; field++)
            if (text_equal(field->name, name))
                set_field(from, field, arguments + field->offset, value);
    }
}

char *sound_arguments(samples *from, const api_function *function)
{
    char *arguments = arena_allocate(from->memory, 1, function->size);
    if (function->takes_options)
        *(size_t *)arguments = function->size;
    for (const api_field *field = function->fields; field->name; field++)
        if (field_is_handle(field) && (!function->takes_options || field == function->fields + 1))
            set_field(from, field, arguments + field->offset, NULL);
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        if (name_matches(needs[i].functions, function->name + strlen("mr_")))
            set_fields(from, function, arguments, arena_string(from->memory, needs[i].words));
    return arguments;
}
