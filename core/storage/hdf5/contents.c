/* The contents of a catalog's entry, which the parser is asked for if the catalog leaves them out. */
#include "core/storage/hdf5/contents.h"

#include "core/storage/hdf5/parser/parser.h"

bool hdf5_read_contents(error_state *error, hdf5_file *file, const char *path, const hdf5_entry *entry,
                        hdf5_contents *contents)
{
    *contents = (hdf5_contents){entry->contents, entry->facts->contents_size, NULL};
    if (!entry->facts->is_deferred)
        return true;
    hdf5_answer answer;
    if (!hdf5_ask(error, file, (hdf5_question){.topic = HDF5_CONTENTS}, path, &answer))
        return false;
    *contents = (hdf5_contents){answer.bytes, answer.size, answer.bytes};
    return true;
}
