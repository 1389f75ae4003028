/* A text model's preprocessing. */
#include "formats/hub/text_input.h"

#include "core/base/text/text.h"
#include "formats/hub/json_file.h"
#include "formats/hub/sentence_modules.h"

#include <math.h>
#include <string.h>

/* Longer sequences take much memory, so they have to be asked for. */
enum {
    USUAL_MOST_LENGTH = 1024
};

#define TOKENIZER_CONFIG_FILE "tokenizer_config.json"
#define INPUT_KEY "millrace_input" /* in config.json */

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

static bool is_tokenizer(const json_t *step)
{
    return text_equal(json_string_at(step, "stage"), "subwords");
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

/* A folder that Millrace saved has the length and the columns that its model was trained with. */
static void add_saved_input(const hub_record *record, json_t *steps, int positions)
{
    configuration saved = {config_value(record_config(record), INPUT_KEY), record->memory->error};
    json_t *tokenizer = json_array_get(steps, 0);
    int length = config_size(saved, "length", 0);
    bool is_added = !length || !json_object_set_new(tokenizer, "length",
                                                    json_integer(length < positions ? length : positions));
    const json_t *before = config_value(saved, "steps");
    for (size_t i = 0; is_added && i < json_array_size(before); i++)
        is_added = !json_array_insert(steps, i, json_array_get(before, i));
    if (!is_added)
        error_out_of_memory(saved.error);
}

const char *text_input_of_folder(const hub_record *record, const char *folder, const network *net)
{
    arena *memory = record->memory;
    json_t *files = json_object();
    bool has_files = add_tokenizer_files(memory, files, folder);
    json_t *whole = has_files ? describe(record, files, net) : NULL;
    if (whole)
        add_saved_input(record, json_object_get(whole, "steps"), net->positions);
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
        if (is_tokenizer(json_array_get(steps, i)))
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

/* The file may hold 10^30 there, which Jansson could not write back, so its text is edited. */
static json_t *with_max_length(const char *settings, json_int_t length)
{
    static const char key[] = "\"model_max_length\"";
    const char *start = strstr(settings, key);
    if (start)
        return json_sprintf("%.*s%s: %lld%s", (int)(start - settings), settings, key, length,
                            start + strcspn(start, ",}\n"));
    const char *rest = settings + strcspn(settings, "\"}");
    return json_sprintf("{%s: %lld%s%s", key, length, *rest == '"' ? ", " : "", rest);
}

static json_t *steps_before(const json_t *steps, const json_t *end)
{
    json_t *before = json_array();
    for (size_t i = 0; json_array_get(steps, i) != end; i++)
        before = json_appended(before, json_incref(json_array_get(steps, i)));
    return before;
}

json_t *text_input_save(hub_record *record, const mr_model *model)
{
    json_t *whole, *step = find_step(model, &whole);
    json_t *files = json_incref(json_object_get(step, "files"));
    json_int_t length = json_integer_value(json_object_get(step, "length"));
    if (step)
        record_set(record, INPUT_KEY,
                   json_pack("{sI so}", "length", length, "steps",
                             steps_before(json_object_get(whole, "steps"), step)));
    /* A language model is prompted with longer texts than it was tuned on. */
    if (files && !json_is_true(json_object_get(step, "predicts_next"))) {
        const char *settings = json_string_at(files, TOKENIZER_CONFIG_FILE);
        files = json_with(files, TOKENIZER_CONFIG_FILE, with_max_length(settings ? settings : "{}", length));
        if (!files)
            error_out_of_memory(record->memory->error);
    }
    json_decref(whole);
    return files;
}
