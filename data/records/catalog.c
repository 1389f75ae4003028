/* What features some records have. */
#include "data/records/catalog.h"

#include "core/base/integers.h"
#include "data/codecs/codec.h"

#include <stdlib.h>
#include <string.h>

static void notice(feature_facts *facts, const feature *seen)
{
    if (facts->kind == FEATURE_EMPTY) {
        bool is_image =
            seen->kind == FEATURE_BYTES && codec_recognizes(seen->values.data, array_bytes(&seen->values));
        *facts = (feature_facts){seen->kind, seen->count, seen->count, .is_image = is_image};
    }
    if (facts->kind == FEATURE_INTEGERS && seen->kind == FEATURE_FLOATS)
        facts->kind = FEATURE_FLOATS;
    if (seen->kind == FEATURE_BYTES && !facts->has_phrases)
        facts->has_phrases = memchr(seen->values.data, ' ', array_bytes(&seen->values));
    if (seen->count) {
        facts->fewest = smaller(facts->fewest, seen->count);
        facts->most = larger(facts->most, seen->count);
    }
}

bool catalog_add(feature_catalog *self, example record)
{
    arena *memory = self->names.memory;
    for (const feature *each = record.features; each < record.features + record.count; each++) {
        int64_t place = name_index_add(&self->names, each->name, strlen(each->name));
        if (place < 0 ||
            ((size_t)place == self->facts.count && !LIST_PUSH(memory, &self->facts, (feature_facts){0})))
            return false;
        if (place == MOST_FEATURE_NAMES)
            return FAIL(memory->error, MR_UNSUPPORTED, "its features are over the limit of %d names",
                        MOST_FEATURE_NAMES);
        notice(&self->facts.items[place], each);
    }
    return true;
}

int catalog_find(const feature_catalog *self, const char *name)
{
    int found = (int)name_index_find(&self->names, name, strlen(name));
    if (found >= 0)
        return found;
    int matches = 0;
    for (int place = 0; place < (int)self->facts.count; place++)
        if (names_match(catalog_name(self, place), name)) {
            found = place;
            matches++;
        }
    return matches == 1 ? found : -1;
}

int catalog_find_any(const feature_catalog *self, const char *const *names)
{
    int found = -1;
    for (; *names && found < 0; names++)
        found = catalog_find(self, *names);
    return found;
}

int *catalog_order(const feature_catalog *self, arena *memory)
{
    size_t count = self->facts.count;
    const char **names = arena_allocate(memory, count + 1, sizeof *names);
    int *places = names ? arena_allocate(memory, count + 1, sizeof *places) : NULL;
    if (!places)
        return NULL;
    for (size_t i = 0; i < count; i++)
        names[i] = catalog_name(self, (int)i);
    qsort(names, count, sizeof *names, names_compare);
    for (size_t i = 0; i < count; i++)
        places[i] = catalog_find(self, names[i]);
    return places;
}

name_listing catalog_names(const feature_catalog *self, arena *memory)
{
    const int *order = catalog_order(self, memory);
    example all = {.features = arena_allocate(memory, self->facts.count + 1, sizeof *all.features)};
    for (; order && all.features && all.count < self->facts.count; all.count++)
        all.features[all.count].name = catalog_name(self, order[all.count]);
    return example_names(all);
}
