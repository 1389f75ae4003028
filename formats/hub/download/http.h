/* Single HTTP requests, through libcurl. Redirects and retries are the caller's. */
#ifndef FORMATS_HUB_DOWNLOAD_HTTP_H
#define FORMATS_HUB_DOWNLOAD_HTTP_H

#include "core/base/memory.h"

typedef struct http_client http_client;

typedef struct http_reply {
    long status;
    LIST(const char *) headers;
    const char *redirect; /* a whole address, or NULL */
    const char *failure;  /* why the reply is missing or cut short, or NULL */
    enum {
        HTTP_INTERRUPTED,
        HTTP_UNREACHABLE,
        HTTP_HOPELESS, /* as when a certificate is not trusted */
    } failure_kind;
} http_reply;

typedef struct http_request {
    const char *url, *token; /* the token may be empty */
    int64_t offset;          /* of the first byte that is wanted */
    double patience;         /* the seconds for which nothing may arrive */
    /* Takes the body of a successful reply, piece by piece, or ends it. Without it, the request is a HEAD. */
    bool (*receive)(void *receiver, const http_reply *reply, const void *bytes, size_t size);
    void *receiver;
} http_request;

/* Loads the library. The client, its strings and its errors are the arena's. */
http_client *http_open(arena *memory);
void http_close(http_client *client);

/* Fails only for a cause on this machine. */
bool http_send(http_client *client, const http_request *request, http_reply *reply);

/* NULL if the reply has no such header. */
const char *http_header(const http_reply *reply, const char *name);

/* "scheme://host:port", or NULL if this is no http or https address. */
const char *http_origin(http_client *client, const char *url);

#endif
