/* Telling what a command's MODEL stands for. */
#include "model_argument.h"

#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_model_dir(const char *path)
{
    DIR *folder = path ? opendir(path) : NULL;
    if (!folder)
        return false;
    const struct dirent *entry = readdir(folder);
    while (entry && fnmatch("ckpt-[0-9]*.h5", entry->d_name, 0) != 0)
        entry = readdir(folder);
    closedir(folder);
    return entry;
}

bool names_built_in(const char *argument)
{
    return mr_is_application(argument) && !is_model_dir(argument) &&
           (is_folder(argument) || access(argument, F_OK) != 0);
}

mr_model *model_from_argument(mr_context *mr, const char *argument, bool skip_optimizer_state)
{
    return names_built_in(argument)
               ? mr_application(mr, argument)
               : mr_model_load(mr, argument, .skip_optimizer_state = skip_optimizer_state);
}
