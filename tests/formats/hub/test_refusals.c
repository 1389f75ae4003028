/* A folder that cannot be used as it is gives an error that names the cause. */
#include "tests/formats/hub/case.h"

#include <endian.h>
#include <string.h>
#include <unistd.h>

static void assert_refused(fixture *test, const char *folder, const char *const *words)
{
    mr_scope *scope = mr_scope_begin(test->mr);
    if (mr_model_load(test->mr, folder))
        fail_msg("it was loaded despite %s", words[0]);
    assert_contains(mr_error_message(test->mr), folder);
    check_contains(mr_error_message(test->mr), words, __FILE__, __LINE__);
    mr_error_clear(test->mr);
    mr_scope_end(scope);
}

typedef struct change {
    const char *model, *keys, *words[4];
} change;

static void assert_changes_refused(fixture *test, const change *changes, size_t count)
{
    for (const change *one = changes; one < changes + count; one++)
        assert_refused(test, case_copy_with(test, one->model, one->keys), one->words);
}

static void keys_that_would_change_the_numbers_are_refused_by_name(void **state)
{
    static const change changes[] = {
        {"bert_pairs",
         "{'position_embedding_type': 'relative_key'}",
         {"position_embedding_type", "relative_key"}},
        {"bert_pairs", "{'is_decoder': true}", {"is_decoder"}},
        {"bert_pairs", "{'pruned_heads': {'0': [1]}}", {"pruned_heads"}},
        {"bert_pairs", "{'hidden_act': 'quick_gelu'}", {"hidden_act", "quick_gelu"}},
        {"bert_pairs", "{'problem_type': 'ranking'}", {"problem_type"}},
        {"bert_pairs", "{'architectures': ['BertForQuestionAnswering']}", {"BertForQuestionAnswering"}},
        {"distilbert", "{'activation': 'prelu'}", {"activation", "prelu"}},
        {"gpt2", "{'add_cross_attention': true}", {"add_cross_attention"}},
        {"gpt2", "{'architectures': ['GPT2DoubleHeadsModel']}", {"GPT2DoubleHeadsModel"}},
        {"llama", "{'rope_parameters': {'rope_type': 'yarn', 'factor': 2}}", {"rope_parameters", "yarn"}},
        {"llama", "{'rope_scaling': {'type': 'dynamic', 'factor': 2}}", {"rope_scaling", "dynamic"}},
        {"llama", "{'partial_rotary_factor': 0.5}", {"partial_rotary_factor"}},
        {"llama", "{'is_causal': false}", {"is_causal"}},
        {"qwen2", "{'use_sliding_window': true}", {"use_sliding_window"}},
        {"qwen2", "{'layer_types': ['full_attention', 'sliding_attention']}", {"layer_types"}},
        {"resnet_basic", "{'hidden_act': 'gelu'}", {"hidden_act"}},
        {"resnet_basic", "{'layer_type': 'preactivation'}", {"layer_type"}},
        {"timm_resnet", "{'model_args': {'output_stride': 8}}", {"output_stride"}},
        {"timm_resnet", "{'global_pool': 'max'}", {"global_pool"}},
        {"timm_vit", "{'model_args': {'qk_norm': true}}", {"qk_norm"}},
        {"vit", "{'image_size': 16}", {"16x16"}},
    };
    assert_changes_refused(*state, changes, COUNT_OF(changes));
}

static void values_that_make_no_model_are_refused(void **state)
{
    static const change changes[] = {
        {"bert_pairs", "{'hidden_size': -8}", {"hidden_size", "-8"}},
        {"bert_pairs", "{'hidden_size': '8'}", {"hidden_size", "whole number"}},
        {"bert_pairs", "{'num_attention_heads': 3}", {"3 heads"}},
        {"bert_pairs", "{'num_hidden_layers': 100000}", {"100000 layers"}},
        {"bert_pairs", "{'id2label': {'0': 'a', '1': 'b', '7': 'c'}}", {"class 2"}},
        {"roberta", "{'pad_token_id': 63}", {"max_position_embeddings", "pad_token_id"}},
        {"llama", "{'rope_parameters': {'rope_theta': 0}}", {"rope_theta"}},
        {"llama", "{'head_dim': 16777216}", {"head_dim", "limit"}},
        {"llama", "{'num_key_value_heads': 3}", {"heads"}},
        {"resnet_basic", "{'hidden_sizes': [4]}", {"hidden_sizes", "too short"}},
        {"resnet_bottleneck", "{'hidden_sizes': [3, 12]}", {"hidden_sizes"}},
    };
    assert_changes_refused(*state, changes, COUNT_OF(changes));
}

static void other_architectures_and_remote_code_are_refused_with_advice(void **state)
{
    static const change changes[] = {
        {"llama", "{'model_type': 'mistral'}", {"mistral", "llama, qwen2"}},
        {"timm_resnet", "{'architecture': 'seresnet18'}", {"seresnet18"}},
        {"llama", "{'model_type': null}", {"model_type"}},
        {"llama", "{'auto_map': {'AutoModel': 'own.Model'}}", {"auto_map", "never run", "trust_remote_code"}},
        {"llama", "{'quantization_config': {'bits': 4}}", {"quantized"}},
    };
    assert_changes_refused(*state, changes, COUNT_OF(changes));
}

static void missing_surplus_and_misshapen_tensors_are_named(void **state)
{
    static const change changes[] = {
        {"gpt2", "{'n_layer': 3}", {"lack", "transformer.h.2."}},
        {"gpt2", "{'n_layer': 1}", {"no place", "transformer.h.1."}},
        {"gpt2", "{'n_inner': 24}", {"h.0.mlp.c_fc.weight", "8x32", "8x24"}},
        {"llama", "{'tie_word_embeddings': false}", {"lack", "lm_head.weight"}},
        {"llama_sharded", "{'tie_word_embeddings': true}", {"lm_head.weight differs", "tie_word_embeddings"}},
        {"llama_sharded", "{'mlp_bias': false}", {"no place", "_proj.bias"}},
        {"timm_resnet", "{'num_classes': 4}", {"fc.weight", "3x5", "4x5"}},
    };
    assert_changes_refused(*state, changes, COUNT_OF(changes));
}

static const char *copy_without(fixture *test, const char *name, const char *file)
{
    const char *folder = case_copy(test, name);
    assert_int_equal(remove(arena_format(&test->memory, "%s/%s", folder, file)), 0);
    return folder;
}

static void a_missing_file_is_named(void **state)
{
    static const char *const files[][2] = {{"gpt2", "model.safetensors"},
                                           {"gpt2", "tokenizer.json"},
                                           {"vit", "preprocessor_config.json"},
                                           {"sentences", "1_Pooling/config.json"},
                                           {"llama_sharded", "model-00002-of-00003.safetensors"}};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_refused(*state, copy_without(*state, files[i][0], files[i][1]), MR_NAMES(files[i][1]));
}

static void pickled_weights_are_refused_with_advice(void **state)
{
    fixture *test = *state;
    const char *folder = copy_without(test, "gpt2", "model.safetensors");
    write_quoted(test, folder, "pytorch_model.bin", "PK");
    assert_refused(test, folder, MR_NAMES("pytorch_model.bin", "pickle", "save it again"));
}

static void files_with_other_contents_are_refused(void **state)
{
    static const struct {
        const char *model, *file, *content, *words[3];
    } files[] = {
        {"gpt2", "config.json", "{'model_type': ", {"config.json", "damaged"}},
        {"gpt2", "adapter_config.json", "{}", {"PEFT adapter"}},
        {"gpt2", "model.safetensors", "", {"model.safetensors", "truncated"}},
        {"gpt2", "model.safetensors", "version https://git-lfs.github.com/spec/v1\n", {"git lfs pull"}},
        {"llama_sharded", "model.safetensors.index.json", "[", {"index.json", "damaged"}},
        {"llama_sharded", "model.safetensors.index.json", "{}", {"index.json", "weight_map"}},
        {"llama_sharded",
         "model.safetensors.index.json",
         "{'weight_map': {'a': '../model.safetensors'}}",
         {"index.json", "not a file in this folder"}},
        {"sentences", "modules.json", "[{'path': '', 'type': 'own.Module'}]", {"modules.json"}},
        {"sentences", "1_Pooling/config.json", "{'pooling_mode': 'weightedmean'}", {"1_Pooling"}},
        {"sentences",
         "1_Pooling/config.json",
         "{'pooling_mode_cls_token': true, 'pooling_mode_max_tokens': true}",
         {"1_Pooling"}},
        {"sentences",
         "config_sentence_transformers.json",
         "{'default_prompt_name': 'query'}",
         {"default_prompt_name"}},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *folder = case_copy(*state, files[i].model);
        write_quoted(*state, folder, files[i].file, files[i].content);
        assert_refused(*state, folder, files[i].words);
    }
}

/* Replaces the copy's weights by a header, which has ' for ", and this many zeros. */
static void write_header(fixture *test, const char *header, size_t data_size)
{
    uint64_t length = strlen(header), stored = htole64(length);
    char *bytes = arena_allocate(&test->memory, sizeof stored + length + data_size, 1);
    memcpy(bytes, &stored, sizeof stored);
    for (size_t i = 0; i < length; i++)
        bytes[sizeof stored + i] = (char)(header[i] == '\'' ? '"' : header[i]);
    scratch_file(test, "copy/model.safetensors", bytes, sizeof stored + length + data_size);
}

#define ENTRY(name, type, shape, offsets) \
    "'" name "': {'dtype': '" type "', 'shape': " shape ", 'data_offsets': " offsets "}"

static void a_damaged_header_is_refused(void **state)
{
    static const struct {
        const char *header;
        size_t data_size;
        const char *cause;
    } files[] = {
        {"{'a': ", 0, "JSON is damaged"},
        {"[]", 0, "JSON is damaged"},
        {"{" ENTRY("a", "F32", "[1]", "[0, 4]") ", " ENTRY("a", "F32", "[1]", "[4, 8]") "}", 8, "duplicate"},
        {"{" ENTRY("a", "F32", "[2]", "[0, 8]") ", " ENTRY("b", "F32", "[2]", "[4, 12]") "}", 12, "tensor b"},
        {"{" ENTRY("a", "F32", "[1]", "[4, 8]") "}", 8, "tensor a"},
        {"{" ENTRY("a", "F32", "[1]", "[0, 4]") "}", 5, "after the last tensor"},
        {"{" ENTRY("a", "F32", "[3]", "[0, 8]") "}", 8, "entry for a"},
        {"{" ENTRY("a", "F32", "[-1]", "[0, 4]") "}", 4, "entry for a"},
        {"{" ENTRY("a", "F32", "[1]", "[4, 0]") "}", 4, "entry for a"},
        {"{" ENTRY("a", "F32", "[4611686018427387905]", "[0, 4]") "}", 4, "entry for a"},
        {"{" ENTRY("a", "F32", "[4294967296, 4294967296]", "[0, 0]") "}", 0, "entry for a"},
        {"{" ENTRY("a", "U8", "[1000000]", "[0, 1000000]") "}", 8, "truncated"},
        {"{" ENTRY("wte.weight", "F8_E4M3", "[1]", "[0, 1]") "}", 1, "F8_E4M3"},
    };
    const char *folder = case_copy(*state, "gpt2");
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        write_header(*state, files[i].header, files[i].data_size);
        assert_refused(*state, folder, MR_NAMES(files[i].cause, "model.safetensors"));
    }
}

static void weights_cut_short_anywhere_are_refused(void **state)
{
    fixture *test = *state;
    const char *folder = case_copy(test, "gpt2");
    size_t size = folder_tensors(test, case_path(test, "gpt2")).items[0].file->size;
    for (size--; size; size = size * 2 / 3) {
        assert_int_equal(truncate(scratch_path(test, "copy/model.safetensors"), (off_t)size), 0);
        assert_refused(test, folder, MR_NAMES("truncated", "model.safetensors", "download it again"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(keys_that_would_change_the_numbers_are_refused_by_name),
        TEST(values_that_make_no_model_are_refused),
        TEST(other_architectures_and_remote_code_are_refused_with_advice),
        TEST(missing_surplus_and_misshapen_tensors_are_named),
        TEST(a_missing_file_is_named),
        TEST(pickled_weights_are_refused_with_advice),
        TEST(files_with_other_contents_are_refused),
        TEST(a_damaged_header_is_refused),
        TEST(weights_cut_short_anywhere_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
