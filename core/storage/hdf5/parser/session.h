/* The parser's own state, while it has a file open. */
#ifndef CORE_STORAGE_HDF5_PARSER_SESSION_H
#define CORE_STORAGE_HDF5_PARSER_SESSION_H

#include "core/storage/hdf5/file/library.h"
#include "core/storage/hdf5/parser/parser.h"

typedef struct hdf5_session {
    error_state *error;
    hdf5_file *file;
    hid_t driver, id, link_access;
    bool met_external_link;
    hdf5_chunk sought; /* a read into this only notes where the bytes lie */
    hdf5_answer answer;
    size_t capacity;
} hdf5_session;

/* driver.c. The session must not move, and must be closed even if this fails. The answer outlives it. */
bool hdf5_session_open(hdf5_session *session, error_state *error, hdf5_file *file);
void hdf5_session_close(hdf5_session *session);

/* Replaces the session's answer. */
bool hdf5_session_answer(hdf5_session *session, hdf5_question question, const char *path);

/* Lengthens the answer, and returns its new bytes, which are zeros. */
void *hdf5_session_extend(hdf5_session *session, size_t size);

/* Starts the clock again for a call that unpacks so many bytes. The limit is on each call, so a
 * large sound file has all the time it needs, and a hang is found soon. */
void hdf5_session_restart_timer(const hdf5_session *session, size_t bytes);

/* survey.c */
bool hdf5_answer_catalog(hdf5_session *session);

/* values.c. The first takes an open dataset or attribute, and adds its contents to the answer. If it
 * `may_defer` and they are large, it says so in the facts instead. */
bool hdf5_answer_values(hdf5_session *session, hdf5_call *call, hid_t id, bool may_defer, hdf5_facts *facts);
bool hdf5_answer_dataset(hdf5_session *session, hdf5_question question, const char *path);

#endif
