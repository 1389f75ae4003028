/* Finding a model by its name: choosing between the cache and the hub. */
#include "formats/hub/download/download.h"

#include "core/context/context.h"
#include "formats/hub/download/environment.h"
#include "formats/hub/download/names.h"
#include "formats/hub/download/needs.h"

#include <string.h>

typedef struct search {
    error_state error; /* apart from the context's, since some failures are survived */
    arena memory;
    const char *name, *revision;
    gathering files;
    error_state lack; /* why the cache alone will not do, if it has some of the model */
} search;

/* Takes the search's error away, unless nothing can go on after it. */
static bool set_aside(search *self, error_state *aside)
{
    if (self->error.code == MR_OUT_OF_MEMORY)
        return false;
    *aside = self->error;
    error_clear(&self->error);
    return true;
}

static bool look_in_cache(search *self)
{
    gathering *files = &self->files;
    files->cache.commit = cache_commit_of(&files->cache, self->revision);
    if (files->cache.commit && gather_configuration(files))
        gather_weights(files);
    return set_aside(self, &self->lack);
}

static bool is_cached(const search *self)
{
    return self->files.cache.commit && !self->lack.code;
}

/* Python asks only for the files that it needs itself, so its snapshots are silent about the others. */
static bool use_cache(const search *self)
{
    if (self->files.unknown.length)
        mr_log(self->files.mr, MR_LOG_INFO,
               "%s: the cache does not tell whether the model has %s; going on without them", self->name,
               text_string(&self->files.unknown));
    return true;
}

static bool refuse_offline(search *self)
{
    const char *advice = "HF_HUB_OFFLINE is set; unset it to download the model";
    if (self->lack.code)
        return FAIL(&self->error, self->lack.code, "%s, and %s", self->lack.message, advice);
    return FAIL(&self->error, MR_IO_ERROR, "it is not in %s, and %s", self->files.cache.folder, advice);
}

/* Every model has a config.json, whose description names the revision's commit. */
static bool ask_hub(search *self, remote_file *configuration)
{
    self->files.hub = remote_open(self->files.mr, &self->memory, self->name);
    if (!self->files.hub ||
        !remote_describe(self->files.hub, self->revision, "config.json", is_cached(self), configuration))
        return false;
    return configuration->exists ||
           FAIL(&self->error, MR_IO_ERROR,
                "the hub has no such model with a config.json (HTTP 404); check its name and its revision");
}

static bool fall_back(search *self)
{
    error_state cause;
    remote_close(self->files.hub);
    self->files.hub = NULL;
    if (!is_cached(self) || !set_aside(self, &cause))
        return false;
    mr_log(self->files.mr, MR_LOG_WARNING, "%s: using the copy in the cache, of commit %.7s: %s", self->name,
           self->files.cache.commit, cause.message);
    return use_cache(self);
}

/* Chooses the commit, and leaves the hub open if files may have to come from it. */
static bool choose_source(search *self)
{
    gathering *files = &self->files;
    if (!cache_open(&files->cache, &self->memory, self->name) || !look_in_cache(self))
        return false;
    if (is_cached(self) && name_is_of_commit(self->revision) && !files->unknown.length)
        return true;
    if (environment_is_offline())
        return is_cached(self) ? use_cache(self) : refuse_offline(self);
    remote_file configuration;
    if (!ask_hub(self, &configuration))
        return fall_back(self);
    if (!is_cached(self) || !text_equal(files->cache.commit, configuration.commit))
        mr_log(files->mr, MR_LOG_INFO, "downloading %s, commit %.7s, to %s", self->name, configuration.commit,
               files->cache.folder);
    files->cache.commit = configuration.commit;
    return cache_presence(&files->cache, configuration.name) == PRESENCE_CACHED ||
           blob_fetch(files->mr, &files->cache, files->hub, &configuration);
}

/* A revision moves on to its new commit only once that is whole, so an interruption leaves the old one in
 * use. */
static bool find(search *self, bool (*accepts)(const char *folder, void *user_data), void *user_data)
{
    gathering *files = &self->files;
    if (!choose_source(self) || (files->hub && !gather_configuration(files)))
        return false;
    const char *folder = cache_path(&files->cache, NULL);
    if (!folder || (accepts && !accepts(folder, user_data)) || (files->hub && !gather_weights(files)))
        return false;
    cache_note_revision(&files->cache, self->revision);
    return true;
}

bool hub_fetch(mr_context *mr, arena *memory, const char *model,
               bool (*accepts)(const char *folder, void *user_data), void *user_data, hub_snapshot *out)
{
    if (!name_is_of_model(model))
        return FAIL(&mr->error, MR_INVALID_ARGUMENT,
                    "\"%s\" is not a model's name, which is owner/name[@revision]", model);
    const char *at = strchr(model, '@');
    search self = {.name = arena_format(memory, "%.*s", (int)strcspn(model, "@"), model),
                   .revision = at ? at + 1 : "main"};
    self.memory = (arena){.error = &self.error};
    self.files = (gathering){mr, .unknown = {.memory = &self.memory}};
    bool is_found = self.name && find(&self, accepts, user_data);
    if (is_found)
        *out = (hub_snapshot){self.name, arena_string(memory, self.files.cache.commit),
                              arena_string(memory, cache_path(&self.files.cache, NULL))};
    remote_close(self.files.hub);
    arena_free(&self.memory);
    error_prefix(&self.error, "%s", model);
    return error_adopt(&mr->error, &self.error) && is_found && out->revision && out->folder;
}
