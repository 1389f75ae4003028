/* Reads post-processors into templates. */
#include "data/tokenizers/post_processor.h"

enum {
    MOST_PIECES = 1024
};

static bool lay_out(arena *memory, text_span layout, int32_t opener, int32_t closer, template_pieces *out)
{
    int32_t type = 0;
    for (size_t i = 0; i < layout.length; i++) {
        char sign = layout.bytes[i];
        int32_t token = sign == '<' ? opener : sign == '>' ? closer : -1;
        type |= sign == '|';
        if (sign == 'A' || sign == 'B')
            (void)LIST_PUSH(memory, out, (template_piece){sign == 'A' ? FIRST_TEXT : SECOND_TEXT, type});
        else if (token >= 0)
            (void)LIST_PUSH(memory, out, (template_piece){token, type});
    }
    return is_sound(memory);
}

bool post_processor_lay_out(arena *memory, const char *layout, int32_t opener, int32_t closer,
                            text_template *out)
{
    return lay_out(memory, (text_span){layout, strcspn(layout, ">") + 1}, opener, closer, &out->single) &&
           lay_out(memory, span_of(layout), opener, closer, &out->pair);
}

static bool read_around(arena *memory, const json_t *part, const char *layout, text_template *out)
{
    int32_t opener =
        field_number(memory, json_array_get(json_object_get(part, "cls"), 1), "the id of \"cls\"");
    int32_t closer =
        field_number(memory, json_array_get(json_object_get(part, "sep"), 1), "the id of \"sep\"");
    return post_processor_lay_out(memory, layout, opener, closer, out);
}

static bool read_bert(arena *memory, const json_t *part, text_template *out)
{
    return read_around(memory, part, BERT_LAYOUT, out);
}

static bool read_roberta(arena *memory, const json_t *part, text_template *out)
{
    return read_around(memory, part, ROBERTA_LAYOUT, out);
}

static bool read_piece(arena *memory, const json_t *piece, const json_t *tokens, template_pieces *out)
{
    const json_t *special = json_object_get(piece, "SpecialToken");
    const json_t *fields = special ? special : json_object_get(piece, "Sequence");
    const char *name = field_text(memory, fields, "id", NULL).bytes;
    int32_t type = field_number(memory, json_object_get(fields, "type_id"), "\"type_id\"");
    if (!special && (text_equal(name, "A") || text_equal(name, "B")))
        return LIST_PUSH(memory, out, (template_piece){*name == 'A' ? FIRST_TEXT : SECOND_TEXT, type});
    const json_t *ids = json_object_get(json_object_get(tokens, name), "ids");
    if (!special || !json_is_array(ids))
        return DAMAGED(memory, "its template has \"%s\", which it does not define", name);
    for (size_t i = 0; i < json_array_size(ids); i++) {
        int32_t id = field_number(memory, json_array_get(ids, i), "a special token's id");
        if (!LIST_PUSH(memory, out, (template_piece){id, type}))
            return false;
    }
    return out->count <= MOST_PIECES ||
           UNSUPPORTED(memory, "its template has more than %d tokens", MOST_PIECES);
}

static bool read_pieces(arena *memory, const json_t *part, const char *key, template_pieces *out)
{
    const json_t *pieces = field_list(memory, part, key);
    for (size_t i = 0; i < json_array_size(pieces); i++)
        if (!read_piece(memory, json_array_get(pieces, i), json_object_get(part, "special_tokens"), out))
            return false;
    return is_sound(memory);
}

static size_t count_of(const template_pieces *pieces, int32_t id)
{
    size_t count = 0;
    for (size_t i = 0; i < pieces->count; i++)
        count += pieces->items[i].id == id;
    return count;
}

static bool read_template(arena *memory, const json_t *part, text_template *out)
{
    if (!read_pieces(memory, part, "single", &out->single) || !read_pieces(memory, part, "pair", &out->pair))
        return false;
    if (count_of(&out->single, FIRST_TEXT) != 1 || count_of(&out->single, SECOND_TEXT) != 0 ||
        count_of(&out->pair, FIRST_TEXT) != 1 || count_of(&out->pair, SECOND_TEXT) != 1)
        return UNSUPPORTED(memory, "its templates must hold each text once");
    return true;
}

static bool read_sequence(arena *memory, const json_t *part, text_template *out)
{
    const json_t *members = field_list(memory, part, "processors");
    for (size_t i = 0; i < json_array_size(members); i++)
        if (!post_processor_read(memory, json_array_get(members, i), out))
            return false;
    return members;
}

typedef struct processor_kind {
    const char *name;
    bool (*read)(arena *memory, const json_t *part, text_template *out);
} processor_kind;

static const processor_kind kinds[] = {
    {"BertProcessing", read_bert},       {"ByteLevel", NULL}, /* it only moves offsets */
    {"RobertaProcessing", read_roberta}, {"Sequence", read_sequence}, {"TemplateProcessing", read_template},
};

bool post_processor_read(arena *memory, const json_t *part, text_template *out)
{
    const processor_kind *kind = part ? FIELD_CHOICE(memory, part, "type", NULL, kinds) : NULL;
    if (!kind || !kind->read)
        return is_sound(memory);
    if (out->single.count)
        return UNSUPPORTED(memory, "a %s after one that adds tokens is not supported", kind->name);
    return kind->read(memory, part, out);
}
