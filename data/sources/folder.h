/* Folders as sources, for mr_dataset_open. */
#ifndef DATA_SOURCES_FOLDER_H
#define DATA_SOURCES_FOLDER_H

#include <millrace/sources.h>

/* A folder's texts if they are expected, or lie in classes with no images; else its images. */
mr_dataset *folder_source(const mr_dataset_open_options *options, bool expects_text);

/* All the texts in a folder and its subfolders, which are no classes. */
mr_dataset *documents_source(const mr_dataset_open_options *options);

#endif
