/* Telling by their names whether files of two folders belong together. */
#include "data/transforms/partners.h"

#include "core/storage/file.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct span {
    const char *start;
    size_t length;
} span;

bool source_is_folder(const mr_dataset *source)
{
    return !source->inputs.count && source->is.size > 0 && source->files.count == (size_t)source->is.size &&
           source->kind->describe &&
           strncmp(source->files.items[0], source->name, strlen(source->name)) == 0 &&
           file_is_folder(source->name);
}

static span stem_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    return (span){name, dot ? (size_t)(dot - name) : strlen(name)};
}

/* A number is never cut, so that 10 and 11 do not pass for 20 and 21. */
naming naming_of(const mr_dataset *folder)
{
    span first = stem_of(folder->files.items[0]);
    const char *end = first.start + first.length;
    naming shared = {first.length, first.length};
    size_t shortest = first.length;
    for (size_t i = 1; i < folder->files.count; i++) {
        span other = stem_of(folder->files.items[i]);
        shortest = other.length < shortest ? other.length : shortest;
        naming own = {0, 0};
        while (own.prefix < shared.prefix && own.prefix < shortest &&
               first.start[own.prefix] == other.start[own.prefix])
            own.prefix++;
        while (own.suffix < shared.suffix && own.suffix < shortest &&
               *(end - 1 - own.suffix) == other.start[other.length - 1 - own.suffix])
            own.suffix++;
        shared = own;
    }
    if (folder->files.count == 1)
        return (naming){0, first.length};
    while (shared.suffix && isdigit((unsigned char)*(end - shared.suffix)))
        shared.suffix--;
    if (shared.prefix > shortest - shared.suffix)
        shared.prefix = shortest - shared.suffix;
    while (shared.prefix && isdigit((unsigned char)first.start[shared.prefix - 1]))
        shared.prefix--;
    return shared;
}

/* What tells a name from the others of its folder. */
static span own_part(span stem, naming shared)
{
    if (stem.length >= shared.prefix + shared.suffix)
        stem = (span){stem.start + shared.prefix, stem.length - shared.prefix - shared.suffix};
    while (stem.length > 1 && *stem.start == '0')
        stem = (span){stem.start + 1, stem.length - 1};
    return stem;
}

static bool spans_equal(span a, span b)
{
    return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
}

bool are_partners(const naming *namings, const char *first, const char *second)
{
    span a = stem_of(first);
    span b = stem_of(second);
    return spans_equal(a, b) || spans_equal(own_part(a, namings[0]), own_part(b, namings[1]));
}

typedef struct placed_name {
    span own;
    int64_t place;
} placed_name;

static int compare_names(const void *first, const void *second)
{
    const placed_name *a = first, *b = second;
    if (a->own.length != b->own.length)
        return a->own.length < b->own.length ? -1 : 1;
    int sign = memcmp(a->own.start, b->own.start, a->own.length);
    return sign ? sign : (a->place > b->place) - (a->place < b->place);
}

static placed_name *sorted_names(arena *memory, const mr_dataset *folder, naming shared)
{
    placed_name *names = arena_allocate(memory, folder->files.count, sizeof *names);
    for (size_t i = 0; names && i < folder->files.count; i++)
        names[i] = (placed_name){own_part(stem_of(folder->files.items[i]), shared), (int64_t)i};
    if (names)
        qsort(names, folder->files.count, sizeof *names, compare_names);
    return names;
}

const int64_t *partner_places(arena *memory, const mr_dataset *const *folders, const naming *namings)
{
    arena temporary = {.error = memory->error};
    const placed_name *first = sorted_names(&temporary, folders[0], namings[0]);
    const placed_name *second = sorted_names(&temporary, folders[1], namings[1]);
    size_t count = folders[0]->files.count;
    int64_t *places = first && second ? arena_allocate(memory, count, sizeof *places) : NULL;
    for (size_t i = 0; places && i < count; i++) {
        places[first[i].place] = second[i].place;
        if (!spans_equal(first[i].own, second[i].own))
            places = NULL;
    }
    arena_free(&temporary);
    return places;
}
