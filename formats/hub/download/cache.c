/* One model's place in the cache. */
#include "formats/hub/download/cache.h"

#include "core/base/text/json.h"
#include "core/base/text/text.h"
#include "core/storage/file.h"
#include "formats/hub/download/environment.h"
#include "formats/hub/download/names.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    LARGEST_LISTING = 16 << 20
};

bool cache_open(model_cache *cache, arena *memory, const char *name)
{
    const char *root = environment_cache(memory);
    int owner = (int)strcspn(name, "/");
    const char *own = arena_format(memory, "models--%.*s--%s", owner, name, name + owner + 1);
    if (!root || !own)
        return false;
    *cache = (model_cache){.memory = memory,
                           .folder = arena_format(memory, "%s/%s", root, own),
                           .locks = arena_format(memory, "%s/.locks/%s", root, own)};
    return cache->folder && cache->locks;
}

/* A note that is missing or damaged is no error, since the server can tell the same. Free the result. */
static char *read_note(const model_cache *cache, const char *path, size_t limit)
{
    error_state problem = {0};
    char *contents = path ? file_read(&problem, path, limit, &(size_t){0}) : NULL;
    if (problem.code == MR_OUT_OF_MEMORY)
        error_adopt(cache->memory->error, &problem);
    return contents;
}

static bool create_parent(error_state *error, arena *memory, const char *path)
{
    const char *parent = arena_format(memory, "%.*s", (int)(strrchr(path, '/') - path), path);
    return parent && folder_create(error, parent);
}

static void write_note(const model_cache *cache, const char *path, const char *contents)
{
    error_state ignored = {0};
    if (path && create_parent(&ignored, cache->memory, path))
        file_replace(&ignored, path, contents, strlen(contents));
}

static const char *revision_path(const model_cache *cache, const char *revision)
{
    return arena_format(cache->memory, "%s/refs/%s", cache->folder, revision);
}

const char *cache_commit_of(const model_cache *cache, const char *revision)
{
    if (name_is_of_commit(revision))
        return revision;
    char *contents = read_note(cache, revision_path(cache, revision), SHA1_DIGITS + 1);
    if (contents)
        contents[strcspn(contents, "\n")] = '\0';
    const char *commit = name_is_of_commit(contents) ? arena_string(cache->memory, contents) : NULL;
    memory_free(contents);
    return commit;
}

void cache_note_revision(const model_cache *cache, const char *revision)
{
    if (!name_is_of_commit(revision) && !text_equal(cache_commit_of(cache, revision), cache->commit))
        write_note(cache, revision_path(cache, revision), cache->commit);
}

const char *cache_path(const model_cache *cache, const char *file)
{
    return arena_format(cache->memory, "%s/snapshots/%s%s%s", cache->folder, cache->commit, file ? "/" : "",
                        file ? file : "");
}

static const char *absence_path(const model_cache *cache, const char *file)
{
    return arena_format(cache->memory, "%s/.no_exist/%s/%s", cache->folder, cache->commit, file);
}

void cache_note_absent(const model_cache *cache, const char *file)
{
    write_note(cache, absence_path(cache, file), "");
}

static presence presence_in_listing(const model_cache *cache, const char *file)
{
    const char *path = arena_format(cache->memory, "%s/trees/%s.json", cache->folder, cache->commit);
    char *contents = read_note(cache, path, LARGEST_LISTING);
    json_t *listing = contents ? json_parse(cache->memory->error, contents, 0, NULL) : NULL;
    const json_t *files = json_object_get(listing, "files");
    presence found = PRESENCE_UNKNOWN;
    if (json_integer_value(json_object_get(listing, "format_version")) == 1 && json_is_object(files))
        found = json_object_get(files, file) ? PRESENCE_REMOTE : PRESENCE_ABSENT;
    json_decref(listing);
    memory_free(contents);
    return found;
}

presence cache_presence(const model_cache *cache, const char *file)
{
    const char *path = cache_path(cache, file);
    const char *absence = absence_path(cache, file);
    if (!path || !absence)
        return PRESENCE_UNKNOWN;
    if (file_exists(path))
        return PRESENCE_CACHED;
    if (readlink(path, &(char){0}, 1) > 0) /* its blob was removed */
        return PRESENCE_REMOTE;
    return file_exists(absence) ? PRESENCE_ABSENT : presence_in_listing(cache, file);
}

bool cache_link(const model_cache *cache, const char *file, const char *hash)
{
    error_state *error = cache->memory->error;
    const char *path = cache_path(cache, file);
    const char *blob = arena_format(cache->memory, "%s/blobs/%s", cache->folder, hash);
    text target = {.memory = cache->memory};
    for (const char *slash = strchr(file, '/'); slash; slash = strchr(slash + 1, '/'))
        text_append(&target, "../");
    text_append(&target, "../../blobs/%s", hash);
    if (error->code || file_exists(path))
        return !error->code;
    if (!create_parent(error, cache->memory, path) || !file_remove(error, path))
        return false;
    if (symlink(text_string(&target), path) == 0 || errno == EEXIST)
        return true;
    bool has_no_links = errno == EPERM || errno == EOPNOTSUPP || errno == ENOSYS;
    return has_no_links ? file_rename(error, blob, path) : file_fail(error, path, "make this link");
}
