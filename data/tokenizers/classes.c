/* The tokenizer classes of transformers 5, and the parts that each makes. */
#include "data/tokenizers/classes.h"

#include "data/tokenizers/post_processor.h"
#include "data/tokenizers/recipe.h"

#define SPACE_MARK "\xE2\x96\x81"

const char *const special_token_roles[] = {"bos_token", "eos_token", "unk_token",  "sep_token",
                                           "pad_token", "cls_token", "mask_token", NULL};

static json_t *bert_parts(arena *memory, const json_t *settings, json_t *parts)
{
    (void)parts;
    bool lowers = field_flag(memory, settings, "do_lower_case", true);
    json_t *model = json_pack("{ss ss?}", "type", "WordPiece", "unk_token",
                              recipe_token_text(json_object_get(settings, "unk_token")));
    json_t *normalizer =
        json_pack("{ss sb sb sb}", "type", "BertNormalizer", "lowercase", lowers, "strip_accents",
                  field_flag(memory, settings, "strip_accents", lowers), "handle_chinese_chars",
                  field_flag(memory, settings, "tokenize_chinese_chars", true));
    return json_pack("{so so s{ss} s{ss}}", "model", model, "normalizer", normalizer, "pre_tokenizer", "type",
                     "BertPreTokenizer", "decoder", "type", "WordPiece");
}

static json_t *byte_level(arena *memory, const json_t *settings, bool cuts)
{
    return json_pack("{ss sb sb}", "type", "ByteLevel", "use_regex", cuts, "add_prefix_space",
                     field_flag(memory, settings, "add_prefix_space", false));
}

static json_t *gpt2_parts(arena *memory, const json_t *settings, json_t *parts)
{
    (void)parts;
    return json_pack("{s{ss} sn so s{ss}}", "model", "type", "BPE", "normalizer", "pre_tokenizer",
                     byte_level(memory, settings, true), "decoder", "type", "ByteLevel");
}

static json_t *sequence(const char *key, json_t *first, json_t *second)
{
    return json_pack("{ss s[oo]}", "type", "Sequence", key, first, second);
}

static json_t *qwen2_parts(arena *memory, const json_t *settings, json_t *parts)
{
    (void)parts;
    static const char words[] = "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}|"
                                " ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+";
    json_t *split =
        json_pack("{ss ss s{ss}}", "type", "Split", "behavior", "Isolated", "pattern", "Regex", words);
    return json_pack("{s{ss} s{ss} so s{ss}}", "model", "type", "BPE", "normalizer", "type", "NFC",
                     "pre_tokenizer", sequence("pretokenizers", split, byte_level(memory, settings, false)),
                     "decoder", "type", "ByteLevel");
}

static json_t *metaspace(const char *scheme, bool cuts)
{
    return json_pack("{ss ss ss sb}", "type", "Metaspace", "replacement", SPACE_MARK, "prepend_scheme",
                     scheme, "split", cuts);
}

static json_t *llama_parts(arena *memory, const json_t *settings, json_t *parts)
{
    (void)parts;
    bool prepends = field_flag(memory, settings, "add_prefix_space", true);
    const char *scheme = !prepends                                       ? "never"
                         : field_flag(memory, settings, "legacy", false) ? "always"
                                                                         : "first";
    json_t *model = json_pack("{ss sb}", "type", "BPE", "byte_fallback", true);
    json_t *spaces =
        json_pack("{ss s{ss} ss}", "type", "Replace", "pattern", "String", SPACE_MARK, "content", " ");
    json_t *strip = json_pack("{ss ss si si}", "type", "Strip", "content", " ", "start", prepends, "stop", 0);
    json_t *decoder = json_pack("{ss s[o {ss} {ss} o]}", "type", "Sequence", "decoders", spaces, "type",
                                "ByteFallback", "type", "Fuse", strip);
    return json_pack("{so sn so so}", "model", model, "normalizer", "pre_tokenizer", metaspace(scheme, false),
                     "decoder", decoder);
}

static bool is_of_type(const json_t *part, const char *type)
{
    return text_equal(json_string_at(part, "type"), type);
}

static json_t *character_map_in(json_t *normalizer)
{
    size_t place;
    json_t *member;
    json_array_foreach (json_object_get(normalizer, "normalizers"), place, member)
        if (is_of_type(member, "Precompiled"))
            return member;
    return is_of_type(normalizer, "Precompiled") ? normalizer : NULL;
}

static json_t *xlm_roberta_parts(arena *memory, const json_t *settings, json_t *parts)
{
    const char *scheme = field_flag(memory, settings, "add_prefix_space", true) ? "always" : "never";
    json_t *words =
        sequence("pretokenizers", json_pack("{ss}", "type", "WhitespaceSplit"), metaspace(scheme, true));
    return json_pack("{s{ss si} sO? so so}", "model", "type", "Unigram", "unk_id", 3, "normalizer",
                     character_map_in(json_object_get(parts, "normalizer")), "pre_tokenizer", words,
                     "decoder", metaspace(scheme, true));
}

#define BERT_TOKENS \
    "{\"unk_token\": \"[UNK]\", \"sep_token\": \"[SEP]\", \"pad_token\": \"[PAD]\", \"cls_token\": " \
    "\"[CLS]\", " \
    "\"mask_token\": \"[MASK]\"}"
#define ROBERTA_TOKENS \
    "{\"bos_token\": \"<s>\", \"eos_token\": \"</s>\", \"sep_token\": \"</s>\", \"cls_token\": \"<s>\", " \
    "\"unk_token\": \"<unk>\", \"pad_token\": \"<pad>\", \"mask_token\": \"<mask>\"}"
#define GPT2_TOKENS(role, other_role) \
    "{\"unk_token\": \"<|endoftext|>\", \"eos_token\": \"<|endoftext|>\", \"" role "\": \"<|endoftext|>\", " \
    "\"" other_role "\": null}"
#define LLAMA_TOKENS "{\"unk_token\": \"<unk>\", \"bos_token\": \"<s>\", \"eos_token\": \"</s>\"}"

enum {
    AS_IN_THE_FILE
};

static const tokenizer_class classes[] = {
    [AS_IN_THE_FILE] = {"TokenizersBackend", .defaults = "{}"},
    {"PreTrainedTokenizer", .defaults = "{}"},
    {"BertTokenizer", "bert", BERT_TOKENS, bert_parts, WORD_LIST, BERT_LAYOUT, "cls_token",
     .closer = "sep_token"},
    {"DistilBertTokenizer", "distilbert", BERT_TOKENS, bert_parts, WORD_LIST, BERT_LAYOUT, "cls_token",
     .closer = "sep_token"},
    {"GPT2Tokenizer", "gpt2", GPT2_TOKENS("bos_token", "pad_token"), gpt2_parts, .older_files = MERGE_LIST},
    {"LlamaTokenizer", NULL, LLAMA_TOKENS, .make_parts = llama_parts},
    {"Qwen2Tokenizer", "qwen2", GPT2_TOKENS("pad_token", "bos_token"), qwen2_parts, MERGE_LIST,
     .resets_special_tokens = true},
    {"RobertaTokenizer", "roberta", ROBERTA_TOKENS, gpt2_parts, MERGE_LIST, ROBERTA_LAYOUT, "cls_token",
     .closer = "sep_token"},
    {"XLMRobertaTokenizer", "xlm-roberta", ROBERTA_TOKENS, xlm_roberta_parts, NO_OLDER_FILES, ROBERTA_LAYOUT,
     "bos_token", .closer = "eos_token"},
};

static const tokenizer_class *class_called(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(classes); i++) {
        size_t length = strlen(classes[i].name);
        bool is_named =
            !strncmp(name, classes[i].name, length) && (!name[length] || text_equal(name + length, "Fast"));
        if (is_named || text_equal(name, classes[i].model_type))
            return &classes[i];
    }
    return NULL;
}

static bool check_settings(arena *memory, const json_t *settings)
{
    const json_t *code = json_object_get(settings, "auto_map");
    if (json_is_array(code) || json_member(code, "AutoTokenizer"))
        return UNSUPPORTED(memory,
                           "\"auto_map\" asks for the model's own code, which is never run; remove it "
                           "if a standard tokenizer class serves");
    if (field_flag(memory, settings, "fix_mistral_regex", false))
        return UNSUPPORTED(memory,
                           "\"fix_mistral_regex\" is not supported; correct the pattern in tokenizer.json");
    return is_sound(memory);
}

const tokenizer_class *tokenizer_class_choose(arena *memory, const json_t *settings, const json_t *parts,
                                              const char *model_type)
{
    if (text_equal(model_type, "qwen2")) /* many of these name the wrong class */
        return class_called(model_type);
    const char *name = field_text(memory, settings, "tokenizer_class", "").bytes;
    if (!check_settings(memory, settings))
        return NULL;
    const tokenizer_class *chosen = class_called(*name ? name : model_type);
    if (*name && !chosen) {
        error_set(memory->error, MR_UNSUPPORTED,
                  "the tokenizer_class \"%s\" is not supported; set it to "
                  "\"TokenizersBackend\" to use tokenizer.json as it is",
                  name);
        return NULL;
    }
    /* Llama's class would drop every space of a byte-level tokenizer. transformers spares such models by
     * name. */
    bool is_misnamed = chosen && chosen->make_parts == llama_parts &&
                       is_of_type(json_object_get(parts, "decoder"), "ByteLevel");
    return chosen && !is_misnamed ? chosen : &classes[AS_IN_THE_FILE];
}

static bool keep(const json_t *old_model, json_t *new_model, const char *key)
{
    json_t *value = json_object_get(old_model, key);
    return !value || json_object_set(new_model, key, value) == 0;
}

bool tokenizer_class_rebuild(arena *memory, const tokenizer_class *self, const json_t *settings,
                             json_t *parts)
{
    if (!self->make_parts)
        return true;
    json_t *made = self->make_parts(memory, settings, parts);
    error_prefix(memory->error, "tokenizer_config.json");
    json_t *old_model = json_object_get(parts, "model"), *new_model = json_object_get(made, "model");
    if (!made || !keep(old_model, new_model, "vocab") || !keep(old_model, new_model, "merges") ||
        json_object_update(parts, made) != 0)
        error_out_of_memory(memory->error);
    json_object_del(parts, "added_tokens");
    json_decref(made);
    return is_sound(memory);
}
