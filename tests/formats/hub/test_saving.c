/* Saving a pretrained model as a folder, whole or as an adapter. */
#include "tests/formats/hub/case.h"

#include "core/base/array.h"

#include <math.h>
#include <string.h>

static void assert_same_tensor(const file_tensor *got, const file_tensor *expected)
{
    assert_non_null(got);
    assert_non_null(expected);
    assert_string_equal(got->type, expected->type);
    assert_string_equal(shape_text(got->shape).text, shape_text(expected->shape).text);
    assert_memory_equal(got->file->bytes + got->offset, expected->file->bytes + expected->offset, got->size);
}

static void assert_key(fixture *test, const char *file, const char *key, const char *expected)
{
    json_t *keys = read_json(test, test->folder, file);
    assert_non_null(json_object_get(keys, key));
    assert_string_equal(json_text(&test->memory, json_object_get(keys, key), JSON_ENCODE_ANY | JSON_COMPACT),
                        expected);
    json_decref(keys);
}

static void train(fixture *test, mr_model *model, const char *table)
{
    mr_model_compile(model, mr_sgd(test->mr, 0.1));
    mr_train(mr_estimator_new(model), .dataset = case_batches(test, model, table, CASE_EXAMPLES),
             .epochs = 2);
    assert_ok(test->mr);
}

static float_list predict(fixture *test, mr_model *model, const char *table)
{
    return case_predict(test, mr_estimator_new(model), case_batches(test, model, table, CASE_EXAMPLES));
}

static void assert_folder_predicts_alike(fixture *test, mr_model *model, const char *table)
{
    float_list expected = predict(test, model, table);
    float_list got = predict(test, mr_model_load(test->mr, scratch_path(test, "saved")), table);
    assert_int_equal(got.count, expected.count);
    assert_close(got.items, expected.items, got.count, 1e-4);
}

static void an_untrained_model_is_saved_with_the_bytes_that_it_came_with(void **state)
{
    fixture *test = *state;
    for (const char *const *name =
             MR_NAMES("bert_pairs", "distilbert", "gpt2", "llama", "llama_sharded", "qwen2",
                      "resnet_bottleneck", "roberta", "timm_resnet", "timm_vit", "vit");
         *name; name++) {
        file_tensors original = folder_tensors(test, case_path(test, *name));
        file_tensors saved = saved_tensors(test, case_load(test, *name), "saved/");
        assert_int_equal(saved.count, original.count);
        for (size_t i = 0; i < original.count; i++)
            assert_same_tensor(find_tensor(saved, original.items[i].name), &original.items[i]);
    }
}

static void only_the_weights_that_changed_become_float32(void **state)
{
    fixture *test = *state;
    mr_model *model = case_load(test, "llama");
    mr_model_set_trainable(model, "layers.0.*", false);
    train(test, model, "texts.csv");
    file_tensors saved = saved_tensors(test, model, "saved/"),
                 original = folder_tensors(test, case_path(test, "llama"));
    for (const file_tensor *tensor = saved.items; tensor < saved.items + saved.count; tensor++) {
        if (strstr(tensor->name, "layers.0."))
            assert_same_tensor(tensor, find_tensor(original, tensor->name));
        else
            assert_string_equal(tensor->type, "F32");
    }
    assert_key(test, "saved/config.json", "dtype", "\"float32\"");
}

static void a_type_that_is_asked_for_is_that_of_all_weights(void **state)
{
    fixture *test = *state;
    mr_model *model = case_load(test, "gpt2");
    mr_model_save(model, scratch_path(test, "saved/"), .dtype = "float16");
    assert_key(test, "saved/config.json", "dtype", "\"float16\"");
    file_tensors saved = folder_tensors(test, scratch_path(test, "saved"));
    file_tensors original = folder_tensors(test, case_path(test, "gpt2"));
    for (const file_tensor *tensor = saved.items; tensor < saved.items + saved.count; tensor++) {
        assert_string_equal(tensor->type, "F16");
        float_list expected = tensor_floats(test, find_tensor(original, tensor->name));
        assert_close(tensor_floats(test, tensor).items, expected.items, expected.count, 0x1p-11);
    }

    mr_model_set_weight(model, (mr_array){"ln_f/beta", MR_FLOAT32, MR_SHAPE(8), (float[8]){1e6F}});
    mr_model_save(model, scratch_path(test, "saved/"), .dtype = "float16");
    assert_error(test->mr, "ln_f.bias", "not finite in float16");
    mr_model_save(model, scratch_path(test, "saved/"), .dtype = "int8");
    assert_error(test->mr, "int8", "bfloat16");
}

static void a_new_head_is_saved_with_its_classes_and_its_tokenizer(void **state)
{
    fixture *test = *state;
    mr_model *model = mr_model_new_head(case_load(test, "sentences"), 2);
    mr_model_set_class_names(model, MR_NAMES("dry", "wet"));
    file_tensors saved = saved_tensors(test, model, "saved/");
    assert_same_tensor(
        find_tensor(saved, "bert.pooler.dense.weight"),
        find_tensor(folder_tensors(test, case_path(test, "sentences")), "pooler.dense.weight"));
    assert_key(test, "saved/config.json", "architectures", "[\"BertForSequenceClassification\"]");
    assert_key(test, "saved/config.json", "id2label", "{\"0\":\"dry\",\"1\":\"wet\"}");
    assert_false(file_exists(scratch_path(test, "saved/modules.json")));
    assert_folder_predicts_alike(test, model, "texts.csv");

    saved_tensors(test, mr_model_new_head(case_load(test, "gpt2"), 2), "saved/");
    assert_key(test, "saved/config.json", "pad_token_id", "0");

    model = mr_model_new_head(case_load(test, "timm_resnet"), 2);
    mr_model_set_class_names(model, MR_NAMES("dry", "wet"));
    saved_tensors(test, model, "saved/");
    assert_key(test, "saved/config.json", "label_names", "[\"dry\",\"wet\"]");
    assert_false(file_exists(scratch_path(test, "saved/tokenizer.json")));
    assert_folder_predicts_alike(test, model, "photos.csv");
}

static void a_sentence_encoder_is_saved_with_its_modules(void **state)
{
    fixture *test = *state;
    mr_model *model = case_load(test, "sentences");
    saved_tensors(test, model, "saved/");
    assert_folder_predicts_alike(test, model, "texts.csv");
}

static void a_folder_with_other_files_and_the_models_own_are_not_replaced(void **state)
{
    fixture *test = *state;
    mr_model *model = mr_model_load(test->mr, case_copy(test, "gpt2"));
    const char *notes = scratch_file(test, "saved/notes.txt", "mine", 4);
    mr_model_check_save(model, scratch_path(test, "saved/"));
    assert_error(test->mr, "notes.txt would be lost");
    mr_model_save(model, scratch_path(test, "saved/"));
    assert_error(test->mr, "notes.txt would be lost");
    assert_true(file_exists(notes));
    mr_model_save(model, scratch_path(test, "saved/../copy/"));
    assert_error(test->mr, "own weights");
    mr_model_check_save(model, scratch_path(test, "new/"));
    assert_false(file_exists(scratch_path(test, "new")));
}

static file_tensors adapter_tensors(fixture *test)
{
    file_tensors tensors = {0};
    const char *path = scratch_path(test, "adapter/adapter_model.safetensors");
    assert_true(safetensors_read(test->mr, &test->memory, path, &tensors));
    return tensors;
}

static float_list adapter_part(fixture *test, file_tensors adapter, const char *module, const char *part)
{
    return tensor_floats(
        test, find_tensor(adapter, arena_format(&test->memory, "base_model.model.%s.%s", module, part)));
}

/* PEFT adds alpha / r B A to a weight that is outputs x inputs, and the transpose of that to GPT-2's. */
static void check_adapted(fixture *test, const char *name, const char *module, bool is_transposed)
{
    file_tensors adapter = adapter_tensors(test);
    const char *weight = arena_format(&test->memory, "%s.weight", module);
    const file_tensor *base = find_tensor(folder_tensors(test, case_path(test, name)), weight);
    float_list expected = tensor_floats(test, base);
    float_list a = adapter_part(test, adapter, module, "lora_A.weight"),
               b = adapter_part(test, adapter, module, "lora_B.weight");
    size_t outputs = (size_t)base->shape.dims[is_transposed], inputs = expected.count / outputs,
           rank = a.count / inputs;
    assert_int_equal(b.count, outputs * rank);
    for (size_t i = 0; i < outputs * inputs * rank; i++) {
        size_t output = i / rank / inputs, input = i / rank % inputs, k = i % rank;
        expected.items[is_transposed ? input * outputs + output : output * inputs + input] +=
            2 * b.items[output * rank + k] * a.items[k * inputs + input];
    }
    float_list merged =
        tensor_floats(test, find_tensor(folder_tensors(test, scratch_path(test, "saved")), weight));
    assert_close(merged.items, expected.items, expected.count, 1e-5);
    assert_true(first_difference(merged.items, tensor_floats(test, base).items, merged.count, 1e-3) <
                merged.count);
}

static void save_both_ways(fixture *test, mr_model *model, const char *table)
{
    mr_model_add_lora(model, 2);
    train(test, model, table);
    mr_model_save(model, scratch_path(test, "saved/"));
    mr_model_save(model, scratch_path(test, "adapter/"), .adapter = true);
    assert_ok(test->mr);
}

static void an_adapter_holds_what_merging_adds(void **state)
{
    fixture *test = *state;
    save_both_ways(test, case_load(test, "llama"), "texts.csv");
    check_adapted(test, "llama", "model.layers.1.self_attn.k_proj", false);
    check_adapted(test, "llama", "model.layers.0.mlp.down_proj", false);
    assert_key(test, "adapter/adapter_config.json", "task_type", "\"CAUSAL_LM\"");
    assert_key(test, "adapter/adapter_config.json", "lora_alpha", "4.0");

    save_both_ways(test, case_load(test, "gpt2"), "texts.csv");
    check_adapted(test, "gpt2", "transformer.h.0.attn.c_attn", true);
    assert_key(test, "adapter/adapter_config.json", "rank_pattern",
               "{\"transformer.h.0.attn.c_attn\":6,\"transformer.h.1.attn.c_attn\":6}");
}

static void an_adapter_holds_a_classifiers_head_whole(void **state)
{
    fixture *test = *state;
    mr_model *model = mr_model_new_head(case_load(test, "bert_pretraining"), 3);
    mr_model_save(model, scratch_path(test, "adapter/"), .adapter = true);
    assert_error(test->mr, "no adapters");
    save_both_ways(test, model, "labelled.csv");
    assert_key(test, "adapter/adapter_config.json", "modules_to_save", "[\"classifier\"]");
    assert_folder_predicts_alike(test, model, "labelled.csv");

    save_both_ways(test, case_load(test, "roberta"), "labelled.csv");
    assert_key(test, "adapter/adapter_config.json", "modules_to_save", "[\"classifier\"]");
    file_tensors adapter = adapter_tensors(test), merged = folder_tensors(test, scratch_path(test, "saved"));
    assert_same_tensor(find_tensor(adapter, "base_model.model.classifier.dense.weight"),
                       find_tensor(merged, "classifier.dense.weight"));
    assert_null(find_tensor(adapter, "base_model.model.classifier.dense.lora_A.weight"));
}

static void an_adapter_names_a_vits_modules_as_they_are_once_loaded(void **state)
{
    fixture *test = *state;
    save_both_ways(test, case_load(test, "vit"), "photos.csv");
    for (const char *const *module = MR_NAMES("attention.q_proj", "attention.o_proj", "mlp.fc1", "mlp.fc2");
         *module; module++)
        assert_true(adapter_part(test, adapter_tensors(test),
                                 arena_format(&test->memory, "vit.layers.1.%s", *module), "lora_A.weight")
                        .count);
}

static void a_folder_keeps_the_length_and_the_columns_of_training(void **state)
{
    static const char table[] = "text,reply,label,gold\nRain.,Water turns the wheel all night,1,dry\n"
                                "Rain.,The old mill stands by the river,0,wet\n";
    fixture *test = *state;
    const char *path = scratch_file(test, "replies.csv", table, strlen(table));
    mr_dataset *data = mr_dataset_open(test->mr, path, .text = "text", .text_pair = "reply", .label = "gold");
    mr_model *model = mr_model_fit_head(case_load(test, "bert_pairs"), data);
    data = mr_dataset_batch(mr_dataset_prepare(data, mr_model_preprocessing(model), .length = 12), 2);
    mr_estimator *estimator = mr_estimator_new(model);
    mr_train(estimator, .dataset = data);
    double loss = mr_score(mr_evaluate(estimator, .dataset = data), "loss");
    saved_tensors(test, model, "saved/");
    assert_key(test, "saved/tokenizer_config.json", "model_max_length", "12");

    model = mr_model_load(test->mr, scratch_path(test, "saved"));
    const char *preprocessing = mr_model_preprocessing(model);
    data = mr_dataset_prepare(mr_dataset_open(test->mr, path, .preprocessing = preprocessing), preprocessing);
    const mr_scores *scores = mr_evaluate(mr_estimator_new(model), .dataset = mr_dataset_batch(data, 2));
    assert_ok(test->mr);
    assert_true(fabs(mr_score(scores, "loss") - loss) < 1e-6);
}

static void a_stored_weight_that_is_not_finite_is_not_exported(void **state)
{
    fixture *test = *state;
    const char *folder = case_copy(test, "distilbert");
    const char *path = arena_format(&test->memory, "%s/model.safetensors", folder);
    size_t size;
    char *bytes = file_read(&test->error, path, SIZE_MAX / 2, &size);
    assert_non_null(bytes);
    memset(bytes + size - sizeof(float), 0xff, sizeof(float));
    assert_true(file_replace(&test->error, path, bytes, size));
    memory_free(bytes);
    mr_model_save(mr_model_load(test->mr, folder), scratch_path(test, "model.onnx"));
    assert_error(test->mr, "not finite");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_untrained_model_is_saved_with_the_bytes_that_it_came_with),
        TEST(only_the_weights_that_changed_become_float32),
        TEST(a_type_that_is_asked_for_is_that_of_all_weights),
        TEST(a_new_head_is_saved_with_its_classes_and_its_tokenizer),
        TEST(a_folder_keeps_the_length_and_the_columns_of_training),
        TEST(a_stored_weight_that_is_not_finite_is_not_exported),
        TEST(a_sentence_encoder_is_saved_with_its_modules),
        TEST(a_folder_with_other_files_and_the_models_own_are_not_replaced),
        TEST(an_adapter_holds_what_merging_adds),
        TEST(an_adapter_holds_a_classifiers_head_whole),
        TEST(an_adapter_names_a_vits_modules_as_they_are_once_loaded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
