/* Turning sentences into token ids, and learning a vocabulary, as Keras's TextVectorization does. */
#include "data/transforms/tokenize.h"

#include "data/engine/names.h"
#include "data/iterator/iterator.h"
#include "data/preprocessing/remember.h"
#include "data/sources/encoding.h"

#include <stdlib.h>
#include <string.h>

enum {
    UNKNOWN_ID = 1,
    FIRST_WORD_ID = 2,
};

typedef struct tokenizer {
    name_index words;
    int length;
} tokenizer;

/* The words of a sentence, one after another. */
typedef struct splitter {
    const uint8_t *next, *end;
    char *word; /* has room for the whole sentence */
    size_t length;
} splitter;

static bool is_gap(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r') || !byte;
}

static bool is_punctuation(uint8_t byte)
{
    bool is_letter = (byte | 32) >= 'a' && (byte | 32) <= 'z';
    return byte > ' ' && byte <= '~' && !is_letter && !(byte >= '0' && byte <= '9');
}

static bool next_word(splitter *self)
{
    for (self->length = 0; self->next < self->end; self->next++) {
        uint8_t byte = *self->next;
        if (is_gap(byte) && self->length)
            break;
        if (!is_gap(byte) && !is_punctuation(byte))
            self->word[self->length++] = (char)(byte >= 'A' && byte <= 'Z' ? byte + 32 : byte);
    }
    return self->length > 0;
}

static bool start_splitting(error_state *error, scratch *memory, const mr_array *sentence, splitter *out)
{
    if (sentence->dtype != MR_BYTES || sentence->shape.rank != 1)
        return FAIL(error, MR_INVALID_ARGUMENT, "\"%s\" is %s %s, not one sentence to tokenize",
                    sentence->name, shape_text(sentence->shape).text, mr_dtype_name(sentence->dtype));
    size_t size = array_bytes(sentence);
    *out = (splitter){sentence->data, (const uint8_t *)sentence->data + size,
                      scratch_take(error, memory, size, 1), 0};
    return out->word != NULL;
}

static bool apply_tokenize(const invocation *self, mr_element *element)
{
    const tokenizer *known = self->settings;
    mr_array *array = element_need(element, self->name);
    if (array && array->dtype != MR_BYTES) /* ids already, as a saved model's data may hold */
        return true;
    splitter words;
    if (!array || !start_splitting(element->error, &element->memory, array, &words))
        return false;
    int64_t room = known->length ? known->length : (array->shape.dims[0] + 1) / 2;
    int64_t *ids = element_add(element, self->name, MR_INT64, MR_SHAPE(room));
    if (!ids)
        return false;
    int64_t count = 0;
    while (count < room && next_word(&words)) {
        int64_t place = name_index_find(&known->words, words.word, words.length);
        ids[count++] = place < 0 ? UNKNOWN_ID : FIRST_WORD_ID + place;
    }
    memset(ids + count, 0, (size_t)(room - count) * sizeof *ids);
    array->shape.dims[0] = known->length ? room : count;
    return true;
}

static const dataset_kind tokenize_kind = {.name = "tokenize", .apply = apply_tokenize};

typedef struct word_count {
    const char *word;
    int64_t count;
} word_count;

typedef struct census {
    arena memory;
    name_index words;
    LIST(word_count) counts;
    int64_t longest; /* sentence, in words */
} census;

static bool count_words(census *self, splitter *words)
{
    int64_t length = 0;
    for (; next_word(words); length++) {
        if (!utf8_is_valid((const uint8_t *)words->word, words->length)) /* it could not be saved as JSON */
            continue;
        int64_t place = name_index_add(&self->words, words->word, words->length);
        if (place < 0 ||
            ((size_t)place == self->counts.count &&
             !LIST_PUSH(&self->memory, &self->counts, (word_count){self->words.names.items[place], 0})))
            return false;
        self->counts.items[place].count++;
    }
    self->longest = length > self->longest ? length : self->longest;
    return true;
}

/* Bad examples are passed over here, and left for the pipeline itself to report. */
static void take_census(census *self, mr_dataset *input, const char *name)
{
    mr_scope *scope = mr_scope_begin(input->base.context);
    mr_iterator *iterator = iterator_new(&(mr_iterator_new_options){.dataset = input, .epochs = 1},
                                         (reading){.skips_bad = true, .is_quiet = true});
    scratch memory = {0};
    for (const mr_element *element; (element = mr_iterator_next(iterator)); scratch_reset(&memory)) {
        const mr_array *sentence = element_need((mr_element *)element, name);
        splitter words;
        if (sentence && start_splitting(self->memory.error, &memory, sentence, &words))
            count_words(self, &words);
    }
    scratch_free(&memory);
    mr_scope_end(scope);
}

/* The most frequent first, and among equals the last in byte order, as Keras has it. */
static int compare_counts(const void *a, const void *b)
{
    const word_count *first = a;
    const word_count *second = b;
    if (first->count != second->count)
        return first->count < second->count ? 1 : -1;
    return strcmp(second->word, first->word);
}

static void learn(mr_dataset *self, int max_tokens, int most_length)
{
    tokenizer *known = self->settings;
    census found = {.memory.error = dataset_error(self)};
    found.words.memory = &found.memory;
    take_census(&found, self->inputs.items[0], self->name);
    if (found.counts.count)
        qsort(found.counts.items, found.counts.count, sizeof *found.counts.items, compare_counts);
    for (size_t i = 0; i < found.counts.count && (!max_tokens || i + FIRST_WORD_ID < (size_t)max_tokens); i++)
        name_index_append(&known->words, found.counts.items[i].word, strlen(found.counts.items[i].word));
    if (most_length && !known->length)
        known->length = found.longest > most_length ? most_length : found.longest ? (int)found.longest : 1;
    arena_free(&found.memory);
}

mr_dataset *tokenize_new(const mr_dataset_tokenize_options *options, int most_length)
{
    if (options->length < 0 || (options->max_tokens && options->max_tokens <= FIRST_WORD_ID))
        return dataset_refuse(options->dataset,
                              "tokenize needs a positive length, and max_tokens of at least 3");
    mr_dataset *self =
        array_transform_new(options->dataset, &tokenize_kind, options->name, NULL, sizeof(tokenizer));
    if (!self)
        return NULL;
    tokenizer *known = self->settings;
    *known = (tokenizer){.words.memory = &self->base.memory, .length = options->length};
    if (!options->vocabulary)
        learn(self, options->max_tokens, most_length);
    for (const char *const *word = options->vocabulary; word && *word && object_ready(self); word++)
        name_index_append(&known->words, *word, strlen(*word));
    const name_list *words = &known->words.names;
    self->is.vocabulary_size = (int)words->count + FIRST_WORD_ID;
    dataset_remember(self, json_pack("{ss si so}", "stage", "tokenize", "length", known->length, "vocabulary",
                                     json_strings(words->items, words->count)));
    return dataset_finish(self);
}

mr_dataset *mr_dataset_tokenize_ex(const mr_dataset_tokenize_options *options)
{
    mr_dataset_tokenize_options given;
    return OPTIONS_READ(&given, options) ? tokenize_new(&given, 0) : NULL;
}

int mr_dataset_vocabulary_size(const mr_dataset *dataset)
{
    return object_ready(dataset) ? dataset->is.vocabulary_size : 0;
}
