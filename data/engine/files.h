/* The files that a dataset reads: what depends on them, and what must not replace them. */
#ifndef DATA_ENGINE_FILES_H
#define DATA_ENGINE_FILES_H

#include <millrace/dataset.h>

/* Tells that a source reads this file, whose path lasts as long as the source. A cache depends on it, and no
 * output may replace it. */
void dataset_add_file(mr_dataset *self, const char *path);

/* Fails if the dataset reads the file at `path`, under whatever name. */
bool dataset_check_output(const mr_dataset *self, const char *path);

/* A hash of what a fingerprint leaves out so that a cursor survives a move: the times at which the files were
 * changed, the program's too if it is called, and the whole of large arrays. */
uint64_t dataset_stamp(const mr_dataset *self);

#endif
