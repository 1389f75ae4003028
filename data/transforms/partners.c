/* Telling by their names whether files of two folders belong together. */
#include "data/transforms/partners.h"

#include "core/storage/file.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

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
static naming naming_of_paths(const char *const *paths, size_t count)
{
    span first = stem_of(paths[0]);
    const char *end = first.start + first.length;
    naming shared = {first.length, first.length};
    size_t shortest = first.length;
    for (size_t i = 1; i < count; i++) {
        span other = stem_of(paths[i]);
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
    if (count == 1)
        return (naming){0, first.length};
    while (shared.suffix && isdigit((unsigned char)*(end - shared.suffix)))
        shared.suffix--;
    if (shared.prefix > shortest - shared.suffix)
        shared.prefix = shortest - shared.suffix;
    while (shared.prefix && isdigit((unsigned char)first.start[shared.prefix - 1]))
        shared.prefix--;
    return shared;
}

naming naming_of(const mr_dataset *folder)
{
    return naming_of_paths(folder->files.items, folder->files.count);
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
    span folder, own;
    int64_t place;
} placed_name;

static int compare_spans(span a, span b)
{
    return a.length != b.length ? (a.length < b.length ? -1 : 1) : memcmp(a.start, b.start, a.length);
}

static int compare_keys(const placed_name *a, const placed_name *b)
{
    int sign = compare_spans(a->folder, b->folder);
    return sign ? sign : compare_spans(a->own, b->own);
}

static int compare_names(const void *first, const void *second)
{
    const placed_name *a = first, *b = second;
    int sign = compare_keys(a, b);
    return sign ? sign : (a->place > b->place) - (a->place < b->place);
}

static placed_name *sorted_names(arena *memory, const mr_dataset *folder, naming shared)
{
    placed_name *names = arena_allocate(memory, folder->files.count, sizeof *names);
    for (size_t i = 0; names && i < folder->files.count; i++)
        names[i] = (placed_name){{"", 0}, own_part(stem_of(folder->files.items[i]), shared), (int64_t)i};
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

static span without_mask_word(span stem)
{
    static const char *const words[] = {"mask", "masks", "seg", "segmentation", "label", "labels", "gt"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        size_t length = strlen(words[i]);
        if (stem.length <= length + 1)
            continue;
        size_t rest = stem.length - length - 1;
        if (strchr("_-. ", stem.start[rest]) && strncasecmp(stem.start + rest + 1, words[i], length) == 0)
            return (span){stem.start, rest};
        if (strchr("_-. ", stem.start[length]) && strncasecmp(stem.start, words[i], length) == 0)
            return (span){stem.start + length + 1, rest};
    }
    return stem;
}

bool is_named_as_mask(const char *path)
{
    return without_mask_word(stem_of(path)).length < stem_of(path).length;
}

/* The ways to match names, of which the one that pairs the most files holds for all. */
typedef struct matching {
    bool heeds_folders, drops_mask_word, drops_shared_parts;
} matching;

static const matching matchings[] = {
    {.heeds_folders = true},
    {.heeds_folders = true, .drops_mask_word = true},
    {.heeds_folders = true, .drops_shared_parts = true},
    {.heeds_folders = false},
    {.drops_mask_word = true},
    {.drops_shared_parts = true},
};

/* The images are side 0, and the masks side 1. */
typedef struct pairing {
    const folder_files *sides[2];
    placed_name *names[2];
} pairing;

static void sort_side(pairing *self, int side, matching how)
{
    const folder_files *files = self->sides[side];
    size_t count = files->paths.count;
    naming shared = count > 1 ? naming_of_paths(files->paths.items, count) : (naming){0};
    for (size_t i = 0; i < count; i++) {
        const char *name = folder_file_name(files, i);
        span own = stem_of(name);
        span folder = {name, how.heeds_folders ? (size_t)(own.start - name) : 0};
        own = how.drops_mask_word && side ? without_mask_word(own) : own;
        own = how.drops_shared_parts ? own_part(own, shared) : own;
        self->names[side][i] = (placed_name){folder, own, (int64_t)i};
    }
    qsort(self->names[side], count, sizeof(placed_name), compare_names);
}

static const char *path_at(const pairing *self, int side, size_t rank)
{
    return self->sides[side]->paths.items[self->names[side][rank].place];
}

static bool has_twin(const pairing *self, int side, size_t rank)
{
    const placed_name *name = &self->names[side][rank];
    return rank + 1 < self->sides[side]->paths.count && compare_keys(name, name + 1) == 0;
}

/* Returns how many images find a mask. `fault` gets the first thing that is wrong, an image's before a
 * mask's.
 */
static size_t match(pairing *self, matching how, error_state *fault)
{
    sort_side(self, 0, how);
    sort_side(self, 1, how);
    size_t ends[] = {self->sides[0]->paths.count, self->sides[1]->paths.count};
    size_t paired = 0;
    const char *stray = NULL;
    for (size_t i = 0, j = 0; i < ends[0] || j < ends[1];) {
        int sign = i == ends[0]   ? 1
                   : j == ends[1] ? -1
                                  : compare_keys(&self->names[0][i], &self->names[1][j]);
        if (sign < 0)
            error_set(fault, MR_BAD_DATA,
                      "%s: it has no mask in %s; add one that is named after it, or remove the image",
                      path_at(self, 0, i), self->sides[1]->top);
        else if (sign > 0)
            stray = stray ? stray : path_at(self, 1, j);
        else if (has_twin(self, 0, i))
            error_set(fault, MR_BAD_DATA, "%s: it may be the mask of %s or of %s; rename or remove one",
                      path_at(self, 1, j), path_at(self, 0, i), path_at(self, 0, i + 1));
        else if (has_twin(self, 1, j))
            error_set(fault, MR_BAD_DATA, "%s: its mask may be %s or %s; rename or remove one",
                      path_at(self, 0, i), path_at(self, 1, j), path_at(self, 1, j + 1));
        paired += sign == 0;
        i += sign <= 0;
        j += sign >= 0;
    }
    if (stray)
        error_set(fault, MR_BAD_DATA, "%s: this mask has no image in %s; add the image, or remove the mask",
                  stray, self->sides[0]->top);
    return paired;
}

static bool find_matching(error_state *error, pairing *self)
{
    error_state nearest = {0};
    size_t most = 0;
    for (size_t i = 0; i < COUNT_OF(matchings); i++) {
        error_state fault = {0};
        size_t paired = match(self, matchings[i], &fault);
        if (!fault.code)
            return true;
        if (!i || paired > most) {
            nearest = fault;
            most = paired;
        }
    }
    error_adopt(error, &nearest);
    return false;
}

bool partners_arrange(error_state *error, const folder_files *images, folder_files *masks)
{
    arena memory = {.error = error};
    size_t count = masks->paths.count;
    pairing self = {{images, masks},
                    {arena_allocate(&memory, images->paths.count, sizeof(placed_name)),
                     arena_allocate(&memory, count, sizeof(placed_name))}};
    const char **before = arena_copy(&memory, masks->paths.items, count, sizeof *before);
    bool done = !error->code && find_matching(error, &self);
    for (size_t i = 0; done && i < count; i++)
        masks->paths.items[self.names[0][i].place] = before[self.names[1][i].place];
    arena_free(&memory);
    return done;
}
