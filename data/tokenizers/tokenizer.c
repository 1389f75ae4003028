/* Makes a tokenizer from its recipe, and answers questions about its tokens. */
#include "data/tokenizers/parts.h"

#include "core/base/integers.h"
#include "data/tokenizers/unicode/unicode.h"

#include <strings.h>

/* Says where an error lies, if there is one. Returns whether there is none. */
static bool is_sound_in(tokenizer *self, const char *place)
{
    error_prefix(self->memory.error, "%s", place);
    return is_sound(&self->memory);
}

static bool read_steps(tokenizer *self, const json_t *parts, const char *key, step_list *steps,
                       bool (*read)(arena *, const json_t *, step_list *))
{
    read(&self->memory, json_member(parts, key), steps);
    return is_sound_in(self, key);
}

static bool read_model(tokenizer *self, const json_t *parts)
{
    token_model_read(&self->memory, json_object_get(parts, "model"), &self->model);
    return is_sound_in(self, "model");
}

static bool read_post_processor(tokenizer *self, const tokenizer_recipe *recipe)
{
    if (!recipe->class->layout)
        post_processor_read(&self->memory, json_member(recipe->parts, "post_processor"), &self->template);
    return is_sound_in(self, "post_processor");
}

/* The tokenizers library knows the first piece by its offset in the original text, which we do not track. */
static bool check_first_piece(tokenizer *self)
{
    bool needs_start = false, may_drop_start = false;
    for (size_t i = 0; i < self->pre_tokenizer.count; i++)
        needs_start |= self->pre_tokenizer.items[i].is_for_first_piece;
    for (size_t i = 0; i < self->normalizer.count; i++)
        may_drop_start |= self->normalizer.items[i].may_drop_start;
    if (needs_start && may_drop_start)
        return UNSUPPORTED(
            &self->memory,
            "the prepend_scheme \"first\" is not supported after a normalizer that removes characters");
    return true;
}

static bool read_parts(tokenizer *self, const tokenizer_recipe *recipe)
{
    const json_t *parts = recipe->parts;
    bool is_read = read_steps(self, parts, "normalizer", &self->normalizer, normalizer_read) &&
                   read_steps(self, parts, "pre_tokenizer", &self->pre_tokenizer, pre_tokenizer_read) &&
                   read_steps(self, parts, "decoder", &self->decoder, token_decoder_read) &&
                   check_first_piece(self) && read_model(self, parts) && read_post_processor(self, recipe);
    return is_sound_in(self, recipe->source) && is_read;
}

static bool read_special_tokens(tokenizer *self, const tokenizer_recipe *recipe)
{
    if (!added_tokens_read(&self->memory, recipe, &self->model, &self->normalizer, &self->added))
        return is_sound_in(self, "the added and special tokens of the tokenizer's files");
    for (const char *const *role = special_token_roles; *role; role++) {
        const char *content = recipe_token_text(json_object_get(recipe->settings, *role));
        if (content && *content)
            (void)LIST_PUSH(&self->memory, &self->specials,
                            (special_token){*role, arena_string(&self->memory, content)});
    }
    self->size = (int32_t)larger(self->added.next_id, (int64_t)self->model.vocabulary.tokens.count);
    return is_sound(&self->memory);
}

static int32_t id_of_role(const tokenizer *self, const char *role)
{
    const char *content = tokenizer_special(self, role);
    return content ? tokenizer_find(self, content) : -1;
}

static bool lay_out_template(tokenizer *self, const tokenizer_recipe *recipe)
{
    const tokenizer_class *class = recipe->class;
    if (class->layout) {
        int32_t opener = id_of_role(self, class->opener), closer = id_of_role(self, class->closer);
        if (opener < 0 || closer < 0)
            return DAMAGED(&self->memory, "%s needs \"%s\" and \"%s\"", class->name, class->opener,
                           class->closer);
        return post_processor_lay_out(&self->memory, class->layout, opener, closer, &self->template);
    }
    bool opens = field_flag(&self->memory, recipe->settings, "add_bos_token", false);
    bool closes = field_flag(&self->memory, recipe->settings, "add_eos_token", false);
    return post_processor_lay_out(&self->memory, PLAIN_LAYOUT, opens ? id_of_role(self, "bos_token") : -1,
                                  closes ? id_of_role(self, "eos_token") : -1, &self->template);
}

static bool read_settings(tokenizer *self, const tokenizer_recipe *recipe)
{
    arena *memory = &self->memory;
    const char *side = field_text(memory, recipe->settings, "truncation_side", "right").bytes;
    self->truncates_left = !strcasecmp(side, "left");
    if (!self->truncates_left && strcasecmp(side, "right") != 0)
        error_set(memory->error, MR_BAD_DATA, "\"truncation_side\" must be \"left\" or \"right\"");
    const char *even_for_bpe = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output";
    self->cleans_up_spaces =
        field_flag(memory, recipe->settings, "clean_up_tokenization_spaces", false) &&
        (self->model.kind != &bpe_kind || field_flag(memory, recipe->settings, even_for_bpe, false));
    if (!self->template.single.count)
        lay_out_template(self, recipe);
    return is_sound_in(self, "tokenizer_config.json");
}

/* Such a post-processor would send a model outside its embeddings. */
static bool check_template(tokenizer *self, const template_pieces *pieces)
{
    for (size_t i = 0; i < pieces->count; i++)
        if (pieces->items[i].id >= self->size)
            return DAMAGED(&self->memory, "tokenizer.json: post_processor: no token has the id %d",
                           pieces->items[i].id);
    return true;
}

static bool can_work_in_chunks(const tokenizer *self)
{
    for (size_t i = 0; i < self->normalizer.count; i++)
        if (self->normalizer.items[i].sees_across_spaces)
            return false;
    const text_step *first = &self->pre_tokenizer.items[0];
    return first->traits == TRAIT_SPACE && first->cut->removes && !self->added.normalized.has_spaces;
}

tokenizer *tokenizer_new(error_state *error, const json_t *files, const char *model_type)
{
    tokenizer *self = memory_allocate(error, 1, sizeof *self);
    if (!self)
        return NULL;
    error_state failure = {0};
    self->memory.error = &failure;
    tokenizer_recipe recipe;
    if (recipe_read(&self->memory, files, model_type, &recipe) && read_parts(self, &recipe) &&
        read_special_tokens(self, &recipe) && read_settings(self, &recipe) &&
        check_template(self, &self->template.single) && check_template(self, &self->template.pair))
        self->works_in_chunks = can_work_in_chunks(self);
    recipe_free(&recipe);
    self->memory.error = NULL;
    if (error_adopt(error, &failure))
        return self;
    tokenizer_free(self);
    return NULL;
}

void tokenizer_free(tokenizer *self)
{
    if (!self)
        return;
    steps_free(&self->normalizer);
    steps_free(&self->pre_tokenizer);
    steps_free(&self->decoder);
    token_model_free(&self->model);
    added_tokens_free(&self->added);
    arena_free(&self->memory);
    memory_free(self);
}

int32_t tokenizer_size(const tokenizer *self)
{
    return self->size;
}

int32_t tokenizer_find(const tokenizer *self, const char *token)
{
    const added_token *added = added_token_with_content(&self->added, span_of(token));
    return added ? added->id : token_vocabulary_find(&self->model.vocabulary, span_of(token));
}

const char *tokenizer_special(const tokenizer *self, const char *role)
{
    for (size_t i = 0; i < self->specials.count; i++)
        if (text_equal(self->specials.items[i].role, role))
            return self->specials.items[i].content;
    return NULL;
}
