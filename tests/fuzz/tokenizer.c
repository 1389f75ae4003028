/* Fuzzes tokenizers. An input is JSON with a model's "files", its "model_type", and a "text" to encode. */
#include "data/tokenizers/tokenizer.h"
#include "core/base/text/json.h"
#include "data/tokenizers/unicode/unicode.h"
#include "tests/fuzz/targets.h"

/* A file may be given as JSON in place of its text, so that the mutator reaches into it. */
static void turn_into_texts(arena *memory, json_t *files)
{
    const char *name;
    json_t *content;
    json_object_foreach (files, name, content)
        if (!json_is_string(content))
            json_object_set_new(files, name, json_string(json_text(memory, content, JSON_COMPACT)));
}

static void check_decoding(const tokenizer *self, arena *memory, const token_list *ids)
{
    for (size_t i = 0; i < ids->count; i++)
        REQUIRE(ids->items[i] >= 0 && ids->items[i] < tokenizer_size(self));
    text decoded = {.memory = memory};
    if (tokenizer_decode(self, ids->items, ids->count, ids->count % 2, &decoded))
        REQUIRE(utf8_sound_length(span_of_text(&decoded)) == decoded.length);
}

static void check_encoding(const tokenizer *self, arena *memory, text_span source)
{
    enum {
        MOST = 15
    };
    encoded_text whole, cut;
    if (!tokenizer_encode(self, memory, &(encoding_request){.first = source}, &whole))
        return;
    REQUIRE(tokenizer_encode(self, memory, &(encoding_request){.first = source, .most = MOST}, &cut));
    REQUIRE(cut.was_truncated == (whole.ids.count > MOST));
    REQUIRE(cut.ids.count == (cut.was_truncated ? MOST : whole.ids.count));
    size_t size = cut.ids.count * sizeof(int32_t), dropped = whole.ids.count - cut.ids.count;
    REQUIRE(!memcmp(cut.ids.items, whole.ids.items, size) ||
            !memcmp(cut.ids.items, whole.ids.items + dropped, size));
    check_decoding(self, memory, &whole.ids);
    if (tokenizer_encode(self, memory, &(encoding_request){source, source, true, MOST}, &cut)) {
        REQUIRE(cut.ids.count <= MOST && cut.types.count == cut.ids.count);
        check_decoding(self, memory, &cut.ids);
    }
}

bool fuzz_tokenizer(const fuzz_input *input)
{
    arena *memory = input->memory;
    json_t *described = json_parse(memory->error, fuzz_text(input), JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);
    json_t *files = json_object_get(described, "files"), *sample = json_object_get(described, "text");
    turn_into_texts(memory, files);
    tokenizer *self = tokenizer_new(memory->error, files, json_string_at(described, "model_type"));
    REQUIRE(!self == (memory->error->code != MR_OK));
    if (self)
        check_encoding(self, memory, (text_span){json_string_value(sample), json_string_length(sample)});
    tokenizer_free(self);
    json_decref(described);
    return fuzz_succeeded(input);
}
