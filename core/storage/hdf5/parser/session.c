/* Answering one question, within limits on time. */
#include "core/storage/hdf5/parser/session.h"

#include <string.h>
#include <sys/time.h>

enum {
    STEP_SECONDS = 3,                  /* of processor time, and one more for each: */
    FILE_BYTES_PER_SECOND = 256 << 20, /* since one call may read a whole index */
    UNPACKED_BYTES_PER_SECOND = 4 << 20,
};

void *hdf5_session_extend(hdf5_session *session, size_t size)
{
    hdf5_answer *answer = &session->answer;
    if (answer->size + size >= session->capacity) {
        size_t capacity = 2 * answer->size + size + 1;
        char *bytes = memory_resize(session->error, answer->bytes, capacity, 1);
        if (!bytes)
            return NULL;
        answer->bytes = bytes;
        session->capacity = capacity;
    }
    answer->size += size;
    return memset(answer->bytes + answer->size - size, 0, size + 1);
}

void hdf5_session_restart_timer(const hdf5_session *session, size_t bytes)
{
    time_t seconds =
        STEP_SECONDS + session->file->size / FILE_BYTES_PER_SECOND + bytes / UNPACKED_BYTES_PER_SECOND;
    if (!session->file->is_trusted)
        setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {.tv_sec = seconds}}, NULL);
}

bool hdf5_session_answer(hdf5_session *session, hdf5_question question, const char *path)
{
    session->answer.size = 0;
    return hdf5_session_extend(session, 0) &&
           (question.topic == HDF5_CATALOG ? hdf5_answer_catalog(session)
                                           : hdf5_answer_dataset(session, question, path));
}
