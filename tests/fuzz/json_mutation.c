/* Changes to a JSON document that leave it well formed. */
#include "tests/fuzz/json_mutation.h"

#include "core/base/memory.h"
#include "core/base/random.h"

#include <jansson.h>
#include <string.h>

static const char *const awkward_values[] = {
    "null",
    "true",
    "false",
    "0",
    "1",
    "2",
    "3",
    "-1",
    "-2",
    "7",
    "9",
    "1000",
    "65536",
    "2147483647",
    "2147483648",
    "-2147483648",
    "4294967296",
    "4611686018427387904",
    "9223372036854775807",
    "-9223372036854775808",
    "0.5",
    "-0.5",
    "1e308",
    "1e-320",
    "\"\"",
    "\"a/b\"",
    "\"same\"",
    "\"causal\"",
    "\"channels_first\"",
    "\"int32\"",
    "\"float16\"",
    "[]",
    "{}",
    "[0]",
    "[null]",
    "[[]]",
    "[-1,-1]",
    "[2,3]",
    "[1,1,1,1,1,1,1,1,1]",
    "[2147483647,2147483647]",
};

/* A value, with its key if the parent is an object and else its index. */
typedef struct place {
    json_t *parent, *value;
    const char *key;
    size_t index;
} place;

typedef LIST(place) place_list;

static void list_places(arena *memory, json_t *parent, place_list *places)
{
    place next = {.parent = parent};
    json_array_foreach (parent, next.index, next.value) {
        if (LIST_PUSH(memory, places, next))
            list_places(memory, next.value, places);
    }
    json_object_foreach (parent, next.key, next.value) {
        if (LIST_PUSH(memory, places, next))
            list_places(memory, next.value, places);
    }
}

/* A value from elsewhere in the document, of the same type if one turns up soon. */
static json_t *borrow(place_list places, const json_t *like, random_stream *draws)
{
    const json_t *found = NULL;
    for (int tries = 0; tries < 8 && (!found || found->type != like->type); tries++)
        found = places.items[random_below(draws, places.count)].value;
    return json_deep_copy(found);
}

static json_t *replacement(place_list places, const json_t *old, random_stream *draws)
{
    uint64_t choice = random_below(draws, 4);
    if (choice == 0 && json_is_integer(old))
        return json_integer((json_int_t)((uint64_t)json_integer_value(old) + random_below(draws, 9) - 4));
    if (choice <= 1)
        return borrow(places, old, draws);
    return json_loads(awkward_values[random_below(draws, COUNT_OF(awkward_values))], JSON_DECODE_ANY, NULL);
}

static void change_one(place_list places, random_stream *draws)
{
    place at = places.items[random_below(draws, places.count)];
    uint64_t choice = random_below(draws, 8);
    if (choice == 0 && at.key)
        json_object_del(at.parent, at.key);
    else if (choice == 0)
        json_array_remove(at.parent, at.index);
    else if (at.key)
        json_object_set_new(at.parent, at.key, replacement(places, at.value, draws));
    else if (choice == 1)
        json_array_insert_new(at.parent, at.index, json_deep_copy(at.value));
    else
        json_array_set_new(at.parent, at.index, replacement(places, at.value, draws));
}

size_t json_mutate(uint8_t *bytes, size_t size, size_t capacity, uint64_t seed)
{
    error_state error = {0};
    arena memory = {.error = &error};
    place_list places = {0};
    json_t *document = json_loadb((const char *)bytes, size, 0, NULL);
    list_places(&memory, document, &places);
    if (places.count)
        change_one(places, &(random_stream){.key = random_mix(seed, 0)});
    char *changed = places.count ? json_dumps(document, JSON_COMPACT) : NULL;
    size = changed && strlen(changed) <= capacity ? strlen(changed) : 0;
    if (size)
        memcpy(bytes, changed, size);
    free(changed);
    json_decref(document);
    arena_free(&memory);
    return size;
}
