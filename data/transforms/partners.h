/* Telling by their names whether files of two folders belong together, as "7.jpg" and "007_mask.png" do. */
#ifndef DATA_TRANSFORMS_PARTNERS_H
#define DATA_TRANSFORMS_PARTNERS_H

#include "data/engine/dataset.h"
#include "data/sources/folder.h"

/* How many bytes all the names of a folder's files share, apart from their extensions. */
typedef struct naming {
    size_t prefix, suffix;
} naming;

/* Whether a source's examples are the files of a folder. */
bool source_is_folder(const mr_dataset *source);

naming naming_of(const mr_dataset *folder);

/* Each path is from the folder of the naming at its place. */
bool are_partners(const naming *namings, const char *first, const char *second);

/* For each file of the first folder, the place of its partner in the second, which has as many. NULL if some
 * file has none, or if memory ran out. */
const int64_t *partner_places(arena *memory, const mr_dataset *const *folders, const naming *namings);

/* Whether a file's name says that it is a mask, as "7_mask.png" and "seg-7.png" do. */
bool is_named_as_mask(const char *path);

/* Puts the masks in the order of their images. Fails, naming a file, unless each has exactly one partner. */
bool partners_arrange(error_state *error, const folder_files *images, folder_files *masks);

#endif
