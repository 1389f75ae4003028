/* A small hub on the loopback interface, which can be told to misbehave. Change it only between requests. */
#ifndef TESTS_FORMATS_DOWNLOAD_SERVER_H
#define TESTS_FORMATS_DOWNLOAD_SERVER_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

typedef enum mishap {
    MISHAP_NONE,
    MISHAP_CUT,   /* the connection ends after a third of the file */
    MISHAP_STALL, /* likewise, but it stays open */
    MISHAP_DAMAGE,
    MISHAP_EXCESS,
    MISHAP_BUSY,
} mishap;

typedef struct served_file {
    const char *name, *contents;
    const char *etag;  /* instead of its hash */
    mishap mishaps[8]; /* of the next requests for its bytes */
    int reads;
} served_file;

/* As on the hub, weights have a SHA-256 and lie in a store, and other files are behind a relative redirect.
 */
typedef struct hub_server {
    const char *commit;
    served_file files[12];
    const char *store; /* the address of the server that has the weights' bytes, if it is another */
    const char *reply; /* the status and headers of every reply */
    bool ignores_ranges;

    char address[32];
    char log[1 << 15]; /* a line for each request: the method, the path, and any range and token */
    int listener;
    pthread_t thread;
} hub_server;

void server_start(hub_server *server);
void server_stop(hub_server *server); /* if it is running */

#endif
