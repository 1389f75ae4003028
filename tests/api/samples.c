/* A sound value for each kind of handle, list and callback that a public function takes. */
#include "tests/api/samples.h"

#include "data/codecs/codec.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const float numbers[12] = {1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0};
static const mr_array rows = {"x", MR_FLOAT32, {2, {2, 2}}, numbers};

static mr_dataset *examples(mr_context *mr)
{
    return mr_dataset_rescale(mr_dataset_arrays(mr, rows, rows, .class_names = MR_NAMES("a", "b")));
}

static mr_dataset *batches(mr_context *mr, const mr_input_request *request)
{
    (void)request;
    return mr_dataset_batch(examples(mr), 2);
}

static mr_model *dense_model(mr_context *mr)
{
    mr_model *model = mr_sequential(mr_input(mr, MR_SHAPE(2)), mr_dense(mr, 2, .name = "dense"));
    mr_model_compile(model, mr_sgd(mr), MR_MEAN_SQUARED_ERROR);
    return model;
}

static void change_nothing(mr_element *element, void *user_data)
{
    (void)element, (void)user_data;
}

static bool keep_all(mr_element *element, void *user_data)
{
    (void)element, (void)user_data;
    return true;
}

static bool stream_zeros(mr_element *element, int64_t position, void *user_data)
{
    (void)user_data;
    return position < 2 && mr_element_set(element, "x", MR_FLOAT32, MR_SHAPE(1));
}

static void generate_zeros(mr_element *element, int64_t index, void *user_data)
{
    stream_zeros(element, index % 2, user_data);
}

static mr_tensor *square(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    (void)builder, (void)user_data;
    return mr_op_square(inputs[0]);
}

static mr_tensor *pass_on(mr_tensor *const *inputs, mr_tensor **states, void *user_data)
{
    (void)states, (void)user_data;
    return inputs[0];
}

void samples_write_files(fixture *test)
{
    assert_int_equal(chdir(test->folder), 0);
    assert_int_equal(symlink(source_path(test, "tests/fuzz/seeds"), "seeds"), 0);
    assert_int_equal(symlink(source_path(test, "tests/cli/data_cases/tfrecord-gzip"), "records"), 0);
    assert_int_equal(symlink(source_path(test, "tests/formats/hub/cases/llama"), "language-model"), 0);
    scratch_file(test, "texts/a/1.txt", "a word", 6);
    scratch_file(test, "list.csv", "texts/a/1.bmp,a\n", 16);
    assert_int_equal(symlink(source_path(test, "tests/fuzz/seeds/bmp/24-bits"), "texts/a/1.bmp"), 0);
    const char *const pair[] = {"images/1.png", "masks/1.png"};
    size_t size;
    const void *pixel = png_encode(&test->memory, &(decoded){(uint8_t[3]){0}, 1, 1, .channels = 3}, &size);
    for (size_t i = 0; i < COUNT_OF(pair); i++)
        scratch_file(test, pair[i], pixel, size);
    mr_model_save(dense_model(test->mr), "model.keras");
    mr_train(mr_estimator_new(dense_model(test->mr), .model_dir = "run"), batches);
}

static mr_symbol *input(samples *self)
{
    if (!self->input)
        self->input = mr_input(self->mr, MR_SHAPE(3, 2));
    return self->input;
}

static const void *list_of(samples *self, const void *handle)
{
    return arena_copy(self->memory, (const void *[]){handle, NULL}, 2, sizeof handle);
}

static const void *cursor(mr_context *mr)
{
    return mr_iterator_save(mr_iterator_new(examples(mr)), &(size_t){0});
}

#define SAMPLE(sample_name, value) \
    if (text_equal(name, sample_name)) \
    return value

static const void *make_handle(samples *self, const char *name)
{
    mr_context *mr = self->mr;
    SAMPLE("mr_context *", mr);
    SAMPLE("mr_scope *", mr_scope_begin(mr));
    SAMPLE("mr_dataset *", examples(mr));
    SAMPLE("mr_iterator *", mr_iterator_new(examples(mr), .profile = true));
    SAMPLE("mr_element *", self->element ? self->element : mr_dataset_peek(examples(mr)));
    SAMPLE("mr_symbol *", input(self));
    SAMPLE("mr_layer *", mr_lstm(mr, 2));
    SAMPLE("mr_model *", dense_model(mr));
    SAMPLE("mr_optimizer *", mr_sgd(mr));
    SAMPLE("mr_schedule *", mr_cosine_decay(mr, 0.1, 10));
    SAMPLE("mr_estimator *", mr_estimator_new(dense_model(mr)));
    SAMPLE("mr_hook *", mr_hook_new(mr, "hook"));
    SAMPLE("mr_predictions *", mr_predict(mr_estimator_new(dense_model(mr)), batches));
    SAMPLE("mr_scores *", mr_evaluate(mr_estimator_new(dense_model(mr)), batches));
    SAMPLE("mr_run *", self->run);
    SAMPLE("mr_builder *", self->builder);
    SAMPLE("mr_tensor *", mr_feature(self->builder, "x"));
    SAMPLE("variable", mr_variable(self->builder, "kept", MR_SHAPE(2, 2), .non_trainable = true));
    SAMPLE("heads", mr_op_reshape(mr_feature(self->builder, "x"), MR_SHAPE(1, MR_UNKNOWN, 1, 1)));
    SAMPLE("identity", mr_identity(mr));
    SAMPLE("normalization", mr_normalization(mr));
    SAMPLE("outputs", list_of(self, mr_call(mr_identity(mr), input(self))));
    SAMPLE("batches", batches(mr, NULL));
    SAMPLE("photos", mr_dataset_decode_image(mr_dataset_image_folder(mr, "texts")));
    SAMPLE("sentences", mr_dataset_text_folder(mr, "texts"));
    SAMPLE("columns", mr_dataset_table(mr, "seeds/table/numbers", .columns = true));
    SAMPLE("encoded", mr_dataset_encode_columns((mr_dataset *)make_handle(self, "columns"), MR_NAMES("x1")));
    SAMPLE("other_names",
           mr_dataset_arrays(mr, .arrays = &(mr_array){"z", MR_FLOAT32, {1, {2}}, numbers}, .count = 1));
    SAMPLE("follower", mr_estimator_new(dense_model(mr), .model_dir = "run"));
    SAMPLE("loaded", mr_model_load(mr, "model.keras"));
    SAMPLE("pretrained", mr_model_load(mr, "language-model"));
    SAMPLE("writer", mr_estimator_new(mr_model_load(mr, "language-model")));
    SAMPLE("cursor", cursor(mr));
    return NULL;
}

static const void *make_data(samples *self, const char *name)
{
    static const mr_array unnamed = {NULL, MR_FLOAT32, {2, {2, 2}}, numbers};
    SAMPLE("char *const *", list_of(self, "texts/a/1.bmp"));
    SAMPLE("float *", numbers);
    SAMPLE("mr_array *", &unnamed);
    SAMPLE("size_t *", arena_allocate(self->memory, 1, sizeof(size_t)));
    SAMPLE("mr_tensor **", list_of(self, make_handle(self, "mr_tensor *")));
    const char *list_mark = strstr(name, "*const *");
    if (list_mark)
        return list_of(
            self, make_handle(self, arena_format(self->memory, "%.*s", (int)(list_mark - name + 1), name)));
    return make_handle(self, name);
}

bool sample_make(samples *self, const char *name, void *pointer)
{
    typedef void any_fn(void);
    static const struct {
        const char *type;
        any_fn *function;
    } callbacks[] = {
        {"mr_input_fn *", (any_fn *)batches},
        {"mr_map_fn *", (any_fn *)change_nothing},
        {"mr_filter_fn *", (any_fn *)keep_all},
        {"mr_stream_fn *", (any_fn *)stream_zeros},
        {"mr_generate_fn *", (any_fn *)generate_zeros},
        {"mr_layer_fn *", (any_fn *)square},
        {"mr_scan_fn *", (any_fn *)pass_on},
        {"mr_model_fn *", abort},
        {"mr_loss_fn *", abort}, /* these are only stored */
    };
    for (size_t i = 0; i < COUNT_OF(callbacks); i++) {
        if (text_equal(name, callbacks[i].type)) {
            memcpy(pointer, &callbacks[i].function, sizeof callbacks[i].function);
            return true;
        }
    }
    const void *sample = make_data(self, name);
    memcpy(pointer, &sample, sizeof sample);
    return sample != NULL;
}

static bool suits_some_input(mr_context *mr, mr_layer *layer)
{
    static const mr_shape shapes[] = {{1, {2}}, {1, {32}}, {2, {4, 32}}, {3, {4, 4, 32}}};
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++) {
        mr_error_clear(mr);
        mr_symbol *x = mr_input(mr, shapes[i / 2]);
        if (mr_call(layer, x, i % 2 ? x : NULL))
            return true;
    }
    return false;
}

bool sample_use(samples *self, const char *type, const void *handle)
{
    if (text_equal(type, "mr_layer *"))
        return suits_some_input(self->mr, (mr_layer *)handle);
    return !text_equal(type, "mr_dataset *") || mr_dataset_peek((mr_dataset *)handle) ||
           !mr_error_code(self->mr);
}

typedef struct visit {
    samples *samples;
    void (*action)(void *data);
    void *data;
} visit;

static void in_model_fn(mr_builder *builder, void *user_data)
{
    const visit *self = user_data;
    mr_add_prediction(builder, "y", mr_feature(builder, "x"));
    mr_add_loss(builder, mr_feature(builder, "x"));
    self->samples->builder = builder;
    self->action(self->data);
}

static void in_hook(mr_run *run, void *user_data)
{
    const visit *self = user_data;
    self->samples->run = run;
    self->action(self->data);
}

static bool in_stream(mr_element *element, int64_t position, void *user_data)
{
    const visit *self = user_data;
    self->samples->element = element;
    if (position == 0 && mr_element_set(element, "x", MR_FLOAT32, MR_SHAPE(1)))
        self->action(self->data);
    return position == 0;
}

void samples_enter(samples *self, const char *type, void (*action)(void *data), void *data)
{
    mr_context *mr = self->mr;
    visit inside = {self, action, data};
    if (strstr(type, "mr_builder") || strstr(type, "mr_tensor"))
        mr_evaluate(mr_estimator_new(mr_model_from_fn(mr, in_model_fn, &inside)), batches);
    else if (text_equal(type, "mr_run *"))
        mr_train(mr_estimator_new(dense_model(mr)), batches,
                 .hooks = MR_HOOKS(mr_hook_new(mr, "hook", .begin = in_hook, .user_data = &inside)));
    else if (text_equal(type, "mr_element *"))
        mr_dataset_peek(mr_dataset_stream(mr, in_stream, &inside));
    else
        action(data);
}
