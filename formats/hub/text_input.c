/* A text model's preprocessing. */
#include "formats/hub/text_input.h"

#include "core/base/text/text.h"
#include "formats/hub/json_file.h"
#include "formats/hub/sentence_modules.h"

#include <math.h>

/* Longer sequences take much memory, so they have to be asked for. */
enum {
    USUAL_MOST_LENGTH = 1024
};

#define TOKENIZER_CONFIG_FILE "tokenizer_config.json"

static bool add_tokenizer_files(arena *memory, json_t *files, const char *folder)
{
    if (!add_text_files(memory, files, folder, MR_NAMES("tokenizer.json")) ||
        (!json_object_size(files) &&
         !add_text_files(memory, files, folder, MR_NAMES("vocab.txt", "vocab.json", "merges.txt"))))
        return false;
    if (!json_object_size(files))
        return FAIL(memory->error, MR_BAD_DATA,
                    "%s: there is no tokenizer.json, vocab.txt or vocab.json; copy the "
                    "tokenizer's files here, or have its save_pretrained write them",
                    folder);
    return add_text_files(memory, files, folder,
                          MR_NAMES(TOKENIZER_CONFIG_FILE, "special_tokens_map.json", "added_tokens.json",
                                   "chat_template.jinja"));
}

/* The tokenizer's own limit, which is 10^30 if it has none. */
static double tokenizer_limit(error_state *error, const json_t *files)
{
    const char *source = json_string_at(files, TOKENIZER_CONFIG_FILE);
    json_t *settings = source ? json_parse_object(error, source, JSON_DECODE_INT_AS_REAL) : NULL;
    double limit = config_number((configuration){settings, error}, "model_max_length", INFINITY);
    error_prefix(error, TOKENIZER_CONFIG_FILE);
    json_decref(settings);
    return limit >= 1 ? limit : INFINITY;
}

static json_t *describe(const hub_record *record, json_t *files, const network *net)
{
    error_state *error = record->memory->error;
    double limit = fmin(tokenizer_limit(error, files), USUAL_MOST_LENGTH);
    json_t *sentences = record_parse(record, SENTENCE_CONFIG_FILE);
    configuration settings = {sentences, error};
    int length = (int)fmin(config_size(settings, "max_seq_length", (int)limit), net->positions);
    json_t *whole = json_pack(
        "{si s[{ss sO ss si si sb sb sb}]}", "version", 1, "steps", "stage", "subwords", "files", files,
        "model_type", config_text(record_config(record), "tokenizer_class", record->kind->name), "length",
        length, "positions", net->positions, "predicts_next", net->task == TASK_PREDICT_NEXT, "token_types",
        net->has_token_types, "lower_case", config_flag(settings, "do_lower_case", false));
    json_decref(sentences);
    return whole;
}

const char *text_input_of_folder(const hub_record *record, const char *folder, const network *net)
{
    arena *memory = record->memory;
    json_t *files = json_object();
    bool has_files = add_tokenizer_files(memory, files, folder);
    json_t *whole = has_files ? describe(record, files, net) : NULL;
    if (has_files)
        error_prefix(memory->error, "%s", folder);
    const char *preprocessing = memory->error->code ? NULL : json_text(memory, whole, JSON_COMPACT);
    json_decref(whole);
    json_decref(files);
    return preprocessing;
}

/* The tokenizer's step within `*whole`, which is to be freed. */
static json_t *find_step(const mr_model *model, json_t **whole)
{
    error_state *error = model->base.memory.error;
    const char *preprocessing = model->signature.preprocessing;
    *whole = preprocessing ? json_parse_object(error, preprocessing, 0) : NULL;
    const json_t *steps = json_object_get(*whole, "steps");
    for (size_t i = 0; i < json_array_size(steps); i++)
        if (text_equal(json_string_at(json_array_get(steps, i), "stage"), "subwords"))
            return json_array_get(steps, i);
    error_set(error, MR_INVALID_ARGUMENT,
              "the model's preprocessing was replaced, so it has lost its tokenizer");
    return NULL;
}

const char *text_input_for_head(arena *memory, const mr_model *model, const network *net)
{
    json_t *whole, *step = find_step(model, &whole);
    if (step && json_object_set_new(step, "predicts_next", json_boolean(net->task == TASK_PREDICT_NEXT)))
        error_out_of_memory(memory->error);
    const char *preprocessing = memory->error->code ? NULL : json_text(memory, whole, JSON_COMPACT);
    json_decref(whole);
    return preprocessing;
}

json_t *text_input_files(const mr_model *model)
{
    json_t *whole, *files = json_incref(json_object_get(find_step(model, &whole), "files"));
    json_decref(whole);
    return files;
}
