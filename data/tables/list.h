/* Lists of image paths and labels as a source, for mr_dataset_open. */
#ifndef DATA_TABLES_LIST_H
#define DATA_TABLES_LIST_H

#include <millrace/sources.h>

/* Whether a text file lists images, rather than being a table. False on failure too. */
bool is_image_list(const mr_dataset_open_options *options);
mr_dataset *list_source(const mr_dataset_open_options *options);

#endif
