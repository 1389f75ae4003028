/* What the shuffle stage and the sources agree on. */
#ifndef DATA_STAGES_SHUFFLE_H
#define DATA_STAGES_SHUFFLE_H

/* A source with `chunk_rows` is shuffled in windows of this many chunks, and keeps as many at hand. */
enum {
    SHUFFLED_CHUNKS = 16
};

#endif
