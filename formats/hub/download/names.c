/* Which names are sound, and telling a model's name from a path. */
#include "formats/hub/download/names.h"

#include "core/storage/file.h"
#include "formats/hub/download/download.h"

#include <stdio.h>
#include <string.h>

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
    LONGEST_WORD = 96, /* the hub's limit for an owner or a name */
    LONGEST_FILE = 255,
};

static bool is_hash(const char *name, size_t digits)
{
    return name && strlen(name) == digits && strspn(name, "0123456789abcdef") == digits;
}

bool name_is_of_commit(const char *name)
{
    return is_hash(name, SHA1_DIGITS);
}

bool name_is_of_blob(const char *name)
{
    return is_hash(name, SHA1_DIGITS) || is_hash(name, SHA256_DIGITS);
}

bool name_is_of_file(const char *name)
{
    if (!name || strlen(name) > LONGEST_FILE)
        return false;
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\\')
            return false;
    for (const char *part = name;; part += strcspn(part, "/") + 1) {
        size_t length = strcspn(part, "/");
        if (strspn(part, ".") == length)
            return false;
        if (!part[length])
            return true;
    }
}

/* The length of the owner or name that starts here, or 0. In the cache "--" stands for the slash. */
static size_t word_length(const char *word)
{
    size_t length = strspn(word, LETTERS_AND_DIGITS "_-.");
    bool is_sound = length && length <= LONGEST_WORD && !strchr("-.", word[0]) &&
                    !strchr("-.", word[length - 1]) && !memmem(word, length, "--", 2) &&
                    !memmem(word, length, "..", 2);
    return is_sound ? length : 0;
}

bool name_is_of_model(const char *name)
{
    size_t owner = name ? word_length(name) : 0;
    size_t rest = owner && name[owner] == '/' ? word_length(name + owner + 1) : 0;
    if (!rest)
        return false;
    const char *end = name + owner + 1 + rest;
    return !*end || (*end == '@' && name_is_of_file(end + 1));
}

bool hub_is_name(const char *model)
{
    static const char *const endings[] = {".keras", ".h5",     ".hdf5", ".json", ".onnx", ".safetensors",
                                          ".bin",   ".pt",     ".pth",  ".ckpt", ".gguf", ".pb",
                                          ".zip",   ".tflite", ".npz",  ".pkl"};
    if (!name_is_of_model(model))
        return false;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (file_has_suffix(model, endings[i]))
            return false;
    char owner[LONGEST_WORD + 1];
    snprintf(owner, sizeof owner, "%.*s", (int)word_length(model), model);
    return !file_is_folder(owner);
}
