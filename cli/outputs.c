/* Keeping a command's outputs apart from its inputs and from each other. */
#include "outputs.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static bool are_one_file(const char *a, const char *b)
{
    struct stat first, second;
    return strcmp(a, b) == 0 || (stat(a, &first) == 0 && stat(b, &second) == 0 &&
                                 first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

void refuse_same_file(mr_context *mr, const char *output, const char *other, const char *other_role)
{
    if (output && other && are_one_file(output, other))
        mr_error_raise(mr, "%s: this would replace %s; choose another name", output, other_role);
}

void refuse_output_in_class(mr_context *mr, const char *output, const char *data, const mr_dataset *source)
{
    char copy[PATH_MAX], folder[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", output ? output : "");
    const char *parent = dirname(copy);
    for (const char *const *name = output ? mr_dataset_class_names(source) : NULL; name && *name; name++) {
        snprintf(folder, sizeof folder, "%s/%s", data, *name);
        if (are_one_file(output, folder) || are_one_file(parent, folder))
            mr_error_raise(mr, "%s: the data counts %s as a class; choose a place outside the data", output,
                           folder);
    }
}
