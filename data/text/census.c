/* Counting the tokens of a dataset's sentences, to learn a vocabulary from. */
#include "data/text/census.h"

#include "core/base/integers.h"
#include "data/engine/names.h"
#include "data/iterator/iterator.h"
#include "data/sources/encoding.h"

#include <stdlib.h>

static bool count_token(census *self, name_index *seen, const splitter *from)
{
    int64_t place = name_index_find(seen, from->token, from->length);
    if (place >= 0 && (size_t)place < self->counts.count)
        self->counts.items[place].count++;
    else if (utf8_is_valid((const uint8_t *)from->token, from->length)) /* JSON could hold no other */
        return name_index_append(seen, from->token, from->length) &&
               LIST_PUSH(seen->memory, &self->counts,
                         (token_count){seen->names.items[self->counts.count], 1});
    return true;
}

static void count_sentence(census *self, name_index *seen, splitter *tokens)
{
    int64_t length = 0;
    while (splitter_next(tokens) && (tokens->rules == TOKENS_BYTES || count_token(self, seen, tokens)))
        length++;
    self->total += length;
    self->longest = larger(self->longest, length);
}

/* Among equals the last in byte order comes first, as Keras has it. */
static int compare_counts(const void *a, const void *b)
{
    const token_count *first = a;
    const token_count *second = b;
    if (first->count != second->count)
        return first->count < second->count ? 1 : -1;
    return strcmp(second->token, first->token);
}

census census_take(arena *memory, mr_dataset *dataset, const char *name, token_rules rules)
{
    census self = {0};
    name_index seen = {.memory = memory};
    scratch workspace = {0};
    mr_scope *scope = mr_scope_begin(dataset->base.context);
    mr_iterator *iterator = iterator_new(&(mr_iterator_new_options){.dataset = dataset, .epochs = 1},
                                         (reading){.skips_bad = true, .is_quiet = true});
    for (const mr_element *element; (element = mr_iterator_next(iterator)); scratch_reset(&workspace)) {
        const mr_array *sentence = element_need((mr_element *)element, name);
        splitter tokens;
        if (sentence && splitter_start(memory->error, &workspace, rules, sentence, &tokens))
            count_sentence(&self, &seen, &tokens);
    }
    mr_scope_end(scope);
    scratch_free(&workspace);
    if (self.counts.count)
        qsort(self.counts.items, self.counts.count, sizeof *self.counts.items, compare_counts);
    return self;
}
