/* The settings that huggingface_hub takes from the environment. */
#include "formats/hub/download/environment.h"

#include "core/base/text/text.h"
#include "core/storage/file.h"

#include <math.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define USUAL_ENDPOINT "https://huggingface.co"
#define USUAL_SECONDS 30.0
#define MOST_SECONDS 3600.0
#define SPACES " \t\r\n"

enum {
    LONGEST_TOKEN = 8192
};

/* The first of these variables that is set and not empty. */
#define VARIABLE(...) first_variable(MR_NAMES(__VA_ARGS__))

static const char *first_variable(const char *const *names)
{
    for (; *names; names++) {
        const char *value = getenv(*names);
        if (value && *value)
            return value;
    }
    return NULL;
}

static bool is_true(const char *value)
{
    return value && (strcmp(value, "1") == 0 || strcasecmp(value, "on") == 0 ||
                     strcasecmp(value, "yes") == 0 || strcasecmp(value, "true") == 0);
}

static const char *home_folder(void)
{
    const char *home = VARIABLE("HOME");
    const struct passwd *user = home ? NULL : getpwuid(getuid());
    return user ? user->pw_dir : home;
}

/* Joins two parts of a path, and puts the home folder for a tilde. */
static const char *expanded(arena *memory, const char *start, const char *rest)
{
    if (start[0] != '~' || (start[1] && start[1] != '/'))
        return arena_format(memory, "%s%s", start, rest);
    const char *home = home_folder();
    if (home)
        return arena_format(memory, "%s%s%s", home, start + 1, rest);
    error_set(memory->error, MR_IO_ERROR, "there is no home folder for the cache of models; set HF_HOME");
    return NULL;
}

/* A path that is `given`, or else has a `name` in the library's own folder. */
static const char *place(arena *memory, const char *given, const char *name)
{
    const char *own = VARIABLE("HF_HOME");
    const char *caches = VARIABLE("XDG_CACHE_HOME");
    if (given)
        return expanded(memory, given, "");
    const char *folder =
        own ? expanded(memory, own, "") : expanded(memory, caches ? caches : "~/.cache", "/huggingface");
    return folder ? arena_format(memory, "%s/%s", folder, name) : NULL;
}

const char *environment_cache(arena *memory)
{
    return place(memory, VARIABLE("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), "hub");
}

/* A copy without the `unwanted` characters at its ends. */
static const char *trimmed(arena *memory, const char *string, const char *unwanted)
{
    string += strspn(string, unwanted);
    size_t length = strlen(string);
    while (length && strchr(unwanted, string[length - 1]))
        length--;
    return arena_format(memory, "%.*s", (int)length, string);
}

const char *environment_endpoint(arena *memory)
{
    const char *endpoint = VARIABLE("HF_ENDPOINT");
    return trimmed(memory, endpoint ? endpoint : USUAL_ENDPOINT, SPACES "/");
}

static const char *stored_token(arena *memory)
{
    const char *path = place(memory, VARIABLE("HF_TOKEN_PATH"), "token");
    if (!path || access(path, R_OK) != 0) /* in a shared cache it may be another user's */
        return path ? "" : NULL;
    char *contents = file_read(memory->error, path, LONGEST_TOKEN, &(size_t){0});
    const char *token = contents ? trimmed(memory, contents, SPACES) : NULL;
    memory_free(contents);
    return token;
}

const char *environment_token(arena *memory)
{
    if (is_true(VARIABLE("HF_HUB_DISABLE_IMPLICIT_TOKEN")))
        return "";
    const char *given = VARIABLE("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN");
    const char *token = given ? trimmed(memory, given, SPACES) : stored_token(memory);
    if (!token || !strpbrk(token, SPACES))
        return token;
    error_set(memory->error, MR_INVALID_ARGUMENT, "the token in %s is not one word; copy it again",
              given ? "HF_TOKEN" : "the token file");
    return NULL;
}

bool environment_is_offline(void)
{
    return is_true(VARIABLE("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"));
}

static double seconds_of(const char *value)
{
    double seconds = value ? text_to_number(value, NULL) : 0;
    return seconds > 0 ? fmin(seconds, MOST_SECONDS) : USUAL_SECONDS;
}

double environment_answer_seconds(void)
{
    return seconds_of(VARIABLE("HF_HUB_ETAG_TIMEOUT"));
}

double environment_stall_seconds(void)
{
    return seconds_of(VARIABLE("HF_HUB_DOWNLOAD_TIMEOUT"));
}

const char *environment_certificate_file(void)
{
    return VARIABLE("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE");
}

const char *environment_certificate_folder(void)
{
    return VARIABLE("SSL_CERT_DIR");
}
