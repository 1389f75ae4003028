/* One checkpoint file. docs/checkpoints.md gives the format. */
#ifndef CHECKPOINTS_CHECKPOINT_H
#define CHECKPOINTS_CHECKPOINT_H

#include "core/model/model.h"
#include "core/storage/hdf5/hdf5.h"

typedef struct named_bytes {
    const char *name;
    const void *bytes;
    size_t size;
    void *owned; /* the same bytes, unless they are borrowed */
} named_bytes;

/* What a checkpoint holds besides the model. Its meaning is the estimator's business. */
typedef struct run_record {
    arena memory;
    json_t *facts; /* NULL in an empty record */
    LIST(named_bytes) attachments;
} run_record;

/* Each puts bytes in place of any of that name. The first copies them. The second takes them over, even if it
 * fails, as it does for NULL. The third only points to them. */
bool record_attach(run_record *record, const char *name, const void *bytes, size_t size);
bool record_adopt(run_record *record, const char *name, void *bytes, size_t size);
bool record_borrow(run_record *record, const char *name, const void *bytes, size_t size);

/* Ends the loans. One that there is no memory for becomes empty, and the error says so. */
void record_copy_borrowed(run_record *record);

const named_bytes *record_find(const run_record *record, const char *name);
void record_clear(run_record *record);

/* The model and the record as a file's pieces, which lack only their seal. They lie in the arena, but for
 * large arrays, which are the model's and the record's own. Fails for a weight or slot that is not finite. */
bool checkpoint_encode(arena *memory, mr_model *model, const run_record *record, const char *path,
                       piece_list *pieces);

/* The same for the other ranks of a job, which have the model's files too: it refers to every weight that is
 * still as a file holds it, with or without adapters. */
bool checkpoint_encode_for_peers(arena *memory, mr_model *model, const run_record *record, const char *path,
                                 piece_list *pieces);

/* Adds the checksum to the first piece. Any thread may do this. */
void checkpoint_seal(piece_list pieces);

/* Whether a file's first bytes are a checkpoint's, sound or not. */
bool checkpoint_has_signature(const void *head, size_t size);

/* A checkpoint whose checksum holds. */
typedef struct checkpoint {
    arena memory;
    const char *path;
    hdf5_file *file;
    json_t *contents;
} checkpoint;

/* Damage is MR_BAD_DATA, and nothing else is. Close it even after a failure. `check` is as for hdf5_open. */
bool checkpoint_open(checkpoint *opened, error_state *error, const char *path, bool check);
bool checkpoint_open_bytes(checkpoint *opened, error_state *error, const char *name, const void *bytes,
                           size_t size, bool check); /* which it borrows */
void checkpoint_close(checkpoint *opened);

/* A new model, complete with its training setup, and if asked with its optimizer's state. */
mr_model *checkpoint_load_model(checkpoint *opened, mr_context *mr, bool with_optimizer);

/* Fails, naming the first difference, unless the checkpoint is of the model's architecture. */
bool checkpoint_check_architecture(checkpoint *opened, const mr_model *model);

/* Gives a model of the same architecture the weights, the memory of its data and, if its optimizer is of the
 * same kind, that one's state. Another architecture is refused before anything changes. */
bool checkpoint_restore(checkpoint *opened, mr_model *model);

bool checkpoint_has_adapters(const checkpoint *opened);

/* The weights of one that has none, for a model of any architecture, in the checkpoint's arena. */
typedef LIST(mr_array) array_list;
bool checkpoint_read_weights(checkpoint *opened, array_list *weights);

bool checkpoint_read_record(checkpoint *opened, run_record *record);

#endif
