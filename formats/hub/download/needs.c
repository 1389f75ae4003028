/* Which of a model's files Millrace needs, and seeing to it that a snapshot has them. */
#include "formats/hub/download/needs.h"

#include "core/base/text/json.h"
#include "core/storage/file.h"
#include "formats/hub/download/names.h"

#define INDEX "model.safetensors.index.json"

enum {
    LARGEST_LIST = 32 << 20 /* bytes of modules.json or of the index */
};

/* Each comes after those that change its meaning, so that an interrupted download never has it alone. */
static const char *const optional_files[] = {
    "preprocessor_config.json",  "generation_config.json",
    "special_tokens_map.json",   "added_tokens.json",
    "chat_template.jinja",       "tokenizer_config.json",
    "sentence_bert_config.json", "config_sentence_transformers.json",
};

static const char *const vocabulary_files[] = {"vocab.txt", "merges.txt", "vocab.json"};

static error_state *error_of(const gathering *self)
{
    return self->cache.memory->error;
}

static bool refuse_missing(const gathering *self, const char *name)
{
    return FAIL(error_of(self), MR_IO_ERROR, "the copy in %s lacks %s", self->cache.folder, name);
}

static presence fetch(gathering *self, const char *name)
{
    remote_file file;
    if (!remote_describe(self->hub, self->cache.commit, name, false, &file))
        return PRESENCE_UNKNOWN;
    if (file.exists)
        return blob_fetch(self->mr, &self->cache, self->hub, &file) ? PRESENCE_CACHED : PRESENCE_UNKNOWN;
    cache_note_absent(&self->cache, name);
    return PRESENCE_ABSENT;
}

/* Gets a file if the model has it. Errors stick: after one, everything is unknown. */
static presence want(gathering *self, const char *name)
{
    presence found = error_of(self)->code ? PRESENCE_UNKNOWN : cache_presence(&self->cache, name);
    if (error_of(self)->code || found == PRESENCE_CACHED || found == PRESENCE_ABSENT)
        return found;
    if (self->hub)
        return fetch(self, name);
    if (found == PRESENCE_REMOTE)
        refuse_missing(self, name);
    else
        text_append(&self->unknown, "%s%s", self->unknown.length ? ", " : "", name);
    return found;
}

static bool need(gathering *self, const char *name)
{
    presence found = want(self, name);
    if (found == PRESENCE_ABSENT)
        return FAIL(error_of(self), MR_BAD_DATA, "the model has no %s; check its name and its revision",
                    name);
    return found == PRESENCE_CACHED || refuse_missing(self, name);
}

static json_t *read_list(const gathering *self, const char *name)
{
    const char *path = cache_path(&self->cache, name);
    char *contents = path ? file_read(error_of(self), path, LARGEST_LIST, &(size_t){0}) : NULL;
    json_error_t problem;
    json_t *parsed = contents ? json_parse(error_of(self), contents, 0, &problem) : NULL;
    if (contents && !parsed)
        error_set(error_of(self), MR_BAD_DATA, "%s: this is not JSON (%s)", path, problem.text);
    memory_free(contents);
    return parsed;
}

static bool refuse_name(const gathering *self, const char *list, const char *name, const char *expected)
{
    return FAIL(error_of(self), MR_BAD_DATA,
                "its %s names \"%.100s\", which is no %s inside the model's folder", list, name ? name : "",
                expected);
}

/* A vocabulary without its configuration would still tokenize, but to other ids. */
static void gather_tokenizer(gathering *self)
{
    bool has_whole = want(self, "tokenizer.json") == PRESENCE_CACHED;
    bool has_vocabulary = has_whole;
    for (size_t i = 0; !has_whole && i < COUNT_OF(vocabulary_files); i++)
        has_vocabulary |= want(self, vocabulary_files[i]) == PRESENCE_CACHED;
    if (has_vocabulary && !self->hub &&
        cache_presence(&self->cache, "tokenizer_config.json") == PRESENCE_UNKNOWN)
        refuse_missing(self, "tokenizer_config.json");
}

/* Those of sentence-transformers. The first is the model itself, whose path is empty. */
static void gather_modules(gathering *self)
{
    json_t *modules = want(self, "modules.json") == PRESENCE_CACHED ? read_list(self, "modules.json") : NULL;
    for (size_t i = 0; i < json_array_size(modules); i++) {
        const char *folder = json_string_at(json_array_get(modules, i), "path");
        if (name_is_of_file(folder))
            want(self, arena_format(self->cache.memory, "%s/config.json", folder));
        else if (folder && *folder)
            refuse_name(self, "modules.json", folder, "folder");
    }
    json_decref(modules);
}

bool gather_configuration(gathering *self)
{
    need(self, "config.json");
    for (size_t i = 0; i < COUNT_OF(optional_files); i++)
        want(self, optional_files[i]);
    gather_tokenizer(self);
    gather_modules(self);
    return !error_of(self)->code;
}

static bool gather_shards(gathering *self)
{
    json_t *index = read_list(self, INDEX);
    json_t *places = json_object_get(index, "weight_map");
    if (!json_object_size(places))
        error_set(error_of(self), MR_BAD_DATA, "its " INDEX " has no weight_map");
    const char *weight;
    const char *last = NULL;
    json_t *place;
    json_object_foreach (places, weight, place) {
        const char *shard = json_string_value(place);
        if (!name_is_of_file(shard) || !file_has_suffix(shard, ".safetensors"))
            refuse_name(self, INDEX, shard, "safetensors file");
        else if (!text_equal(shard, last))
            need(self, shard);
        last = shard;
    }
    json_decref(index);
    return !error_of(self)->code;
}

bool gather_weights(gathering *self)
{
    presence whole = want(self, "model.safetensors");
    if (whole == PRESENCE_CACHED)
        return true;
    presence index = want(self, INDEX);
    if (index == PRESENCE_CACHED)
        return gather_shards(self);
    if (whole != PRESENCE_ABSENT || index != PRESENCE_ABSENT)
        return refuse_missing(self, "the weights");
    return FAIL(
        error_of(self), MR_UNSUPPORTED,
        "it has no model.safetensors, and pickled weights such as pytorch_model.bin are refused, since "
        "opening them can run code; give a revision that has safetensors (often @refs/pr/NUMBER), or convert "
        "it with save_pretrained in Python and give that folder");
}
