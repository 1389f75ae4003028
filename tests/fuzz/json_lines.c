/* The fuzz target for JSON Lines, and for the chat templates that their messages go through. */
#include "data/text/jinja/template.h"
#include "tests/fuzz/targets.h"

#include "core/base/text/json.h"
#include "data/preprocessing/remember.h"
#include "data/sources/encoding.h"

#include <string.h>

static const char tokenizer_file[] =
    "{\"added_tokens\":[{\"id\":3,\"content\":\"<|im_end|>\",\"special\":true,\"normalized\":false}],"
    "\"pre_tokenizer\":{\"type\":\"BertPreTokenizer\"},"
    "\"model\":{\"type\":\"WordPiece\",\"unk_token\":\"?\",\"continuing_subword_prefix\":\"##\","
    "\"max_input_chars_per_word\":100,\"vocab\":{\"?\":0,\"a\":1,\"##a\":2}}}";
static const char tokenizer_settings[] =
    "{\"tokenizer_class\":\"PreTrainedTokenizerFast\",\"eos_token\":\"<|im_end|>\"}";
static const char chat_template[] = "{% for m in messages %}{{ '<|im_start|>' + m.role + '\\n' + "
                                    "m.content|trim + '<|im_end|>\\n' }}{% endfor %}"
                                    "{{ '<|im_start|>assistant\\n' if add_generation_prompt }}";

static const char *preprocessing_of(arena *memory, bool predicts_next)
{
    json_t *steps = json_pack("[{ss s{ss ss ss} si si sb sb}]", "stage", "subwords", "files",
                              "tokenizer.json", tokenizer_file, "tokenizer_config.json", tokenizer_settings,
                              "chat_template.jinja", chat_template, "length", 40, "positions", 40,
                              "predicts_next", predicts_next, "lower_case", !predicts_next);
    const char *preprocessing = remembered_text(memory, steps);
    json_decref(steps);
    return preprocessing;
}

/* Skipping makes the lines after a bad one count, and splitting parses each in another way. */
static bool read_lines(const fuzz_input *input, const char *path, bool predicts_next)
{
    const char *model = preprocessing_of(input->memory, predicts_next);
    mr_dataset *data = mr_dataset_split(mr_dataset_open(input->mr, path, .preprocessing = model), 0.01);
    uint64_t hash =
        fuzz_read(mr_iterator_new(mr_dataset_batch(mr_dataset_skip_bad(mr_dataset_prepare(data, model)), 2)));
    return fuzz_succeeded(input) && hash;
}

static bool render(const fuzz_input *input)
{
    const char *source = fuzz_text(input);
    if (!utf8_is_valid(input->bytes, input->size))
        return false;
    json_t *variables =
        json_pack("{s[{ss ss} {ss ss}] sb sn}", "messages", "role", "user", "content", " a ", "role",
                  "assistant", "content", "b", "add_generation_prompt", true, "tools");
    const parsed_template *parsed = template_parse(input->memory, source);
    const char *rendered = parsed ? template_render(parsed, input->memory, variables, "26 Jul 2024") : NULL;
    json_decref(variables);
    REQUIRE(!rendered || utf8_is_valid((const uint8_t *)rendered, strlen(rendered)));
    REQUIRE(fuzz_succeeded(input) == (rendered != NULL));
    return rendered;
}

/* An input that starts with "T" is a template. */
bool fuzz_json_lines(const fuzz_input *input)
{
    if (input->size && input->bytes[0] == 'T')
        return render(input);
    const char *path = fuzz_file(input, "lines.jsonl", input->bytes, input->size);
    bool suits_encoder = read_lines(input, path, false);
    return read_lines(input, path, true) || suits_encoder;
}
