/* Folders as sources, for mr_dataset_open. */
#ifndef DATA_SOURCES_FOLDER_H
#define DATA_SOURCES_FOLDER_H

#include "core/storage/file.h"

#include <millrace/sources.h>

#include <string.h>

/* A folder's texts if they are expected, or lie in classes with no images; else its images. */
mr_dataset *folder_source(const mr_dataset_open_options *options, bool expects_text);

/* All the texts in a folder and its subfolders, which are no classes. */
mr_dataset *documents_source(const mr_dataset_open_options *options);

typedef struct folder_files {
    const char *top; /* ends with a slash, and every path starts with it */
    name_list paths;
} folder_files;

/* All the images in a folder and its subfolders, in byte order. */
bool folder_find_images(arena *memory, const char *path, folder_files *found);

static inline const char *folder_file_name(const folder_files *files, size_t index)
{
    return files->paths.items[index] + strlen(files->top);
}

#endif
