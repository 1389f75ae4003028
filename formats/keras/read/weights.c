/* Reading weights into a model, from either of Keras's layouts. Nothing changes unless all fit. */
#include "formats/keras/read/reader.h"

#include "core/model/adapters.h"

#include <string.h>

/* Within the group of one layer. */
enum {
    MOST_GROUP_DEPTH = 4 * MOST_NESTING,
    MOST_EMPTY_GROUPS = 1 << 14,
};

typedef struct transfer {
    weight *to;
    hdf5_dataset *from;
} transfer;

typedef struct plan {
    keras_reader *reader;
    hdf5_file *file;
    keras_matching matching;
    LIST(transfer) transfers;
    name_list kept; /* the layers that get no weights */
} plan;

static bool has_names(hdf5_file *file, const char *group, const char *attribute, const char *first_piece)
{
    return hdf5_has_attribute(file, group, attribute) || hdf5_has_attribute(file, group, first_piece);
}

/* Keras splits a long list into NAME0, NAME1 and so on. */
static bool read_names(arena *memory, hdf5_file *file, const char *group, const char *attribute,
                       name_list *names)
{
    if (hdf5_has_attribute(file, group, attribute))
        return hdf5_read_strings(memory, file, group, attribute, names);
    *names = (name_list){0};
    for (int number = 0;; number++) {
        const char *name = arena_format(memory, "%s%d", attribute, number);
        name_list piece;
        if (!name || !hdf5_has_attribute(file, group, name) ||
            !hdf5_read_strings(memory, file, group, name, &piece))
            return !memory->error->code;
        for (size_t i = 0; i < piece.count; i++)
            if (!LIST_PUSH(memory, names, piece.items[i]))
                return false;
    }
}

bool keras_listed_paths(arena *memory, hdf5_file *file, const char *group, name_list *paths)
{
    if (!read_names(memory, file, group, "weight_names", paths))
        return false;
    for (size_t i = 0; i < paths->count; i++)
        paths->items[i] = arena_format(memory, "%s/%s", group, paths->items[i]);
    const char *variables = arena_format(memory, "%s/vars", group);
    for (bool numbered = !paths->count && variables && hdf5_is_group(file, variables); numbered;) {
        const char *path = arena_format(memory, "%s/vars/%zu", group, paths->count);
        numbered = path && hdf5_has(file, path) && LIST_PUSH(memory, paths, path);
    }
    return !memory->error->code;
}

/* The group whose `layer_names` lists the layers, in the layout of .h5 files; else NULL. */
static const char *listing_group(hdf5_file *file)
{
    for (const char *const *group = MR_NAMES("model_weights", "."); *group; group++)
        if (has_names(file, *group, "layer_names", "layer_names0"))
            return *group;
    return NULL;
}

/* How the file spells its paths, in the layout of archives; else `layers` is NULL. */
static keras_spelling find_spelling(arena *memory, hdf5_file *file)
{
    name_list names;
    hdf5_list(memory, file, "/", &names);
    for (const char *const *layers = MR_NAMES("layers", "_layer_checkpoint_dependencies"); *layers;
         layers++) {
        size_t length = strlen(*layers);
        for (size_t i = 0; i < names.count; i++) {
            const char *name = names.items[i];
            if (strncmp(name, *layers, length) == 0 && (!name[length] || name[length] == '\\'))
                return (keras_spelling){*layers, name[length] ? "\\" : "/"};
        }
    }
    return (keras_spelling){0};
}

bool keras_has_weights(arena *memory, hdf5_file *file)
{
    return listing_group(file) || find_spelling(memory, file).layers;
}

static void drop_transfers(plan *loading, size_t kept_count)
{
    while (loading->transfers.count > kept_count)
        hdf5_dataset_close(loading->transfers.items[--loading->transfers.count].from);
}

static bool keep_weights(plan *loading, const keras_part *part)
{
    return LIST_PUSH(&loading->reader->memory, &loading->kept, part->name);
}

/* Leaves the way in which the weights do not fit, if they do not, in `mismatch`. */
static bool pair_weights(plan *loading, weight_list weights, name_list paths, error_state *mismatch)
{
    arena *memory = &loading->reader->memory;
    if (weights.count != paths.count)
        error_set(mismatch, MR_BAD_DATA, "it has %zu weights, the file has %zu", weights.count, paths.count);
    for (size_t i = 0; !mismatch->code && i < weights.count; i++) {
        transfer next = {weights.items[i], hdf5_dataset_open(memory->error, loading->file, paths.items[i])};
        if (!next.from || !LIST_PUSH(memory, &loading->transfers, next)) {
            hdf5_dataset_close(next.from);
            return false;
        }
        if (!shape_equal(next.to->shape, next.from->shape))
            error_set(mismatch, MR_BAD_DATA, "%s is %s, the file has %s", next.to->name,
                      shape_text(next.to->shape).text, shape_text(next.from->shape).text);
    }
    return true;
}

static bool plan_layer(plan *loading, const keras_part *part, weight_list weights, name_list paths)
{
    size_t planned = loading->transfers.count;
    error_state mismatch = {0};
    if (!pair_weights(loading, weights, paths, &mismatch))
        return false;
    if (!mismatch.code)
        return true;
    drop_transfers(loading, planned);
    if (loading->matching.skip_mismatch)
        return keep_weights(loading, part);
    return FAIL(loading->reader->memory.error, MR_BAD_DATA,
                "layer \"%s\": %s; these weights are for another architecture", part->name, mismatch.message);
}

/* A layer's weights in the model, or their paths in the file. Layers without weights are left out. */
typedef struct listed_layer {
    const char *name;
    const keras_part *part;
    weight_list weights;
    name_list paths;
} listed_layer;
typedef LIST(listed_layer) listed_layers;

static bool list_ours(arena *memory, const keras_part *whole, listed_layers *layers)
{
    for (size_t i = 0; i < whole->parts.count; i++) {
        listed_layer layer = {whole->parts.items[i].name, .part = &whole->parts.items[i]};
        if (!keras_listed_weights(memory, layer.part, &layer.weights) ||
            (layer.weights.count && !LIST_PUSH(memory, layers, layer)))
            return false;
    }
    return true;
}

static bool list_theirs(arena *memory, hdf5_file *file, const char *group, listed_layers *layers)
{
    name_list names;
    bool listed = read_names(memory, file, group, "layer_names", &names);
    for (size_t i = 0; listed && i < names.count; i++) {
        listed_layer layer = {.name = names.items[i]};
        const char *path = arena_format(memory, "%s/%s", group, layer.name);
        listed = path && keras_listed_paths(memory, file, path, &layer.paths) &&
                 (!layer.paths.count || LIST_PUSH(memory, layers, layer));
    }
    return listed;
}

static const listed_layer *find_named(const listed_layers *layers, const char *name)
{
    for (size_t i = 0; i < layers->count; i++)
        if (text_equal(layers->items[i].name, name))
            return &layers->items[i];
    return NULL;
}

static bool refuse_count(const plan *loading, size_t ours, size_t theirs)
{
    return FAIL(loading->reader->memory.error, MR_BAD_DATA,
                "the model has %zu layers with weights, the file has %zu; these weights are for another "
                "architecture (mr_model_load_weights can match some of them with by_name)",
                ours, theirs);
}

static bool plan_listed(plan *loading, const listed_layers *ours, const char *group)
{
    listed_layers theirs = {0};
    bool planned = list_theirs(&loading->reader->memory, loading->file, group, &theirs);
    if (planned && !loading->matching.by_name && ours->count != theirs.count)
        return refuse_count(loading, ours->count, theirs.count);
    for (size_t i = 0; planned && i < ours->count; i++) {
        const listed_layer *layer = &ours->items[i];
        const listed_layer *stored =
            loading->matching.by_name ? find_named(&theirs, layer->name) : &theirs.items[i];
        planned = stored ? plan_layer(loading, layer->part, layer->weights, stored->paths)
                         : keep_weights(loading, layer->part);
    }
    return planned;
}

/* Links can make a few groups into endless paths, so the search has a limit. */
static bool holds_datasets(arena *memory, hdf5_file *file, const char *path, int depth, int *groups_left)
{
    name_list names = {0};
    if (!hdf5_is_group(file, path))
        return true;
    if (depth > MOST_GROUP_DEPTH || --*groups_left < 0)
        return FAIL(memory->error, MR_BAD_DATA, "the file is damaged: the groups at %.80s have no end", path);
    hdf5_list(memory, file, path, &names);
    for (size_t i = 0; !memory->error->code && i < names.count; i++) {
        const char *inner = arena_format(memory, "%s/%s", path, names.items[i]);
        if (inner && holds_datasets(memory, file, inner, depth + 1, groups_left))
            return true;
    }
    return false;
}

/* The groups of a model's layers that have weights, each with the name that newer versions store. */
static bool list_groups(arena *memory, hdf5_file *file, const char *container, listed_layers *layers)
{
    name_list names;
    bool listed = hdf5_list(memory, file, container, &names);
    for (size_t i = 0; listed && !memory->error->code && i < names.count; i++) {
        const char *path = arena_format(memory, "%s/%s", container, names.items[i]);
        const char *own = path ? arena_format(memory, "%s/vars", path) : NULL;
        if (!own || !holds_datasets(memory, file, path, 0, &(int){MOST_EMPTY_GROUPS}))
            continue;
        listed_layer layer = {0};
        if (hdf5_has_attribute(file, own, "name"))
            layer.name = hdf5_read_string(memory, file, own, "name");
        listed = LIST_PUSH(memory, &layer.paths, path) && LIST_PUSH(memory, layers, layer);
    }
    return !memory->error->code;
}

/* Weights are looked up by our layers, so a nested model's further layers would go unnoticed. */
static bool check_nested(const plan *loading, const keras_group *group, keras_spelling spelling)
{
    arena *memory = &loading->reader->memory;
    if (!group->part->layer->nested || loading->matching.skip_mismatch)
        return true;
    const char *container = arena_format(memory, "%s/%s", group->path, spelling.layers);
    listed_layers ours = {0}, theirs = {0};
    if (container && hdf5_has(loading->file, container) && list_ours(memory, group->part, &ours) &&
        list_groups(memory, loading->file, container, &theirs) && theirs.count > ours.count) {
        refuse_count(loading, ours.count, theirs.count);
        error_prefix(memory->error, "layer \"%s\"", group->part->name);
    }
    return !memory->error->code;
}

static bool plan_groups(plan *loading, const keras_part *part, const char *path, keras_spelling spelling)
{
    arena *memory = &loading->reader->memory;
    keras_groups groups = {0};
    bool planned = keras_add_groups(memory, part, path, spelling, &groups);
    for (size_t i = 0; planned && i < groups.count; i++) {
        const keras_group *group = &groups.items[i];
        name_list paths;
        bool is_private = group->private_path && hdf5_has(loading->file, group->private_path);
        planned = check_nested(loading, group, spelling) &&
                  keras_listed_paths(memory, loading->file, is_private ? group->private_path : group->path,
                                     &paths) &&
                  plan_layer(loading, group->part, group->weights, paths);
    }
    return planned;
}

static bool plan_grouped(plan *loading, const keras_part *whole, const listed_layers *ours,
                         keras_spelling spelling)
{
    listed_layers theirs = {0};
    bool planned = text_equal(spelling.separator, "\\") ||
                   list_groups(&loading->reader->memory, loading->file, spelling.layers, &theirs);
    if (planned && !loading->matching.by_name)
        return theirs.count > ours->count ? refuse_count(loading, ours->count, theirs.count)
                                          : plan_groups(loading, whole, "", spelling);
    for (size_t i = 0; planned && i < ours->count; i++) {
        const listed_layer *layer = &ours->items[i];
        const listed_layer *stored = find_named(&theirs, layer->name);
        planned = stored ? plan_groups(loading, layer->part, stored->paths.items[0], spelling)
                         : keep_weights(loading, layer->part);
    }
    return planned;
}

static bool make_plan(plan *loading, const keras_part *whole)
{
    arena *memory = &loading->reader->memory;
    listed_layers ours = {0};
    if (!list_ours(memory, whole, &ours))
        return false;
    const char *group = listing_group(loading->file);
    if (group)
        return plan_listed(loading, &ours, group);
    keras_spelling spelling = find_spelling(memory, loading->file);
    if (spelling.layers)
        return plan_grouped(loading, whole, &ours, spelling);
    return !ours.count ||
           FAIL(memory->error, MR_BAD_DATA, "the weights of a Keras model are not in this file");
}

static bool report_kept(const plan *loading)
{
    keras_reader *reader = loading->reader;
    if (!loading->kept.count)
        return true;
    if (!loading->transfers.count)
        return FAIL(reader->memory.error, MR_BAD_DATA,
                    "no layer of the model, such as \"%s\", has fitting weights in this file%s",
                    loading->kept.items[0],
                    loading->matching.by_name ? "; without by_name, layers are matched in order" : "");
    text names = {.memory = &reader->memory};
    for (size_t i = 0; i < loading->kept.count && i < 8; i++)
        text_append(&names, "%s%s", i ? ", " : "", loading->kept.items[i]);
    mr_log(reader->mr, MR_LOG_WARNING, "%s has no fitting weights for %zu of the model's layers: %s%s",
           reader->path, loading->kept.count, text_string(&names), loading->kept.count > 8 ? ", ..." : "");
    return true;
}

bool keras_read_weights(keras_reader *reader, hdf5_file *file, const keras_part *whole,
                        keras_matching matching)
{
    plan loading = {.reader = reader, .file = file, .matching = matching};
    bool read = make_plan(&loading, whole) && report_kept(&loading);
    for (size_t i = 0; read && i < loading.transfers.count; i++) {
        transfer next = loading.transfers.items[i];
        read = weight_storage(next.to) &&
               hdf5_dataset_read(reader->memory.error, next.from, MR_FLOAT32, next.to->values);
        weight_clear_adapter(next.to);
    }
    drop_transfers(&loading, 0);
    return read;
}
