/* Single HTTP requests, through libcurl, which is loaded when a client is opened. */
#include "formats/hub/download/http.h"

#include "core/base/text/text.h"
#include "core/base/threads/clock.h"
#include "formats/hub/download/environment.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define LIBRARY "libcurl.so.4"
#define CONNECTING_SECONDS 15.0

enum {
    MOST_HEADERS = 200,
    BUFFER_SIZE = 1 << 18,
};

/* clang-format off */
#define FUNCTIONS(X) \
    X(easy_init) X(easy_reset) X(easy_setopt) X(easy_perform) X(easy_getinfo) X(easy_strerror) X(easy_cleanup) \
    X(slist_append) X(slist_free_all) X(url) X(url_set) X(url_get) X(url_cleanup) X(free)
/* clang-format on */
#define POINTER(name) __typeof__(curl_##name) *name; /* NOLINT(bugprone-macro-parentheses): a member */
#define SYMBOL(name) {"curl_" #name, (void *)&client->name},

struct http_client {
    FUNCTIONS(POINTER)
    arena *memory;
    CURL *handle; /* keeps connections open between requests */
    struct curl_slist *headers;
    char cause[CURL_ERROR_SIZE];
};

typedef struct exchange {
    http_client *client;
    const http_request *request;
    http_reply *reply;
    double last_arrival;
} exchange;

/* It is never unloaded, since its TLS library has handlers that run at exit. */
static bool load(http_client *client)
{
    const struct {
        const char *name;
        void *pointer;
    } symbols[] = {FUNCTIONS(SYMBOL)};
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    bool found = library;
    for (size_t i = 0; found && i < COUNT_OF(symbols); i++) {
        void *address = dlsym(library, symbols[i].name);
        memcpy(symbols[i].pointer, (void *)&address, sizeof address);
        found = address;
    }
    return found ||
           FAIL(client->memory->error, MR_UNSUPPORTED,
                "downloading needs libcurl, which cannot be loaded (%s); install it, or give a folder",
                dlerror());
}

http_client *http_open(arena *memory)
{
    http_client *client = arena_allocate(memory, 1, sizeof *client);
    if (!client)
        return NULL;
    client->memory = memory;
    if (!load(client))
        return NULL;
    client->handle = client->easy_init();
    return client->handle || error_out_of_memory(memory->error) ? client : NULL;
}

void http_close(http_client *client)
{
    if (client)
        client->easy_cleanup(client->handle);
}

static size_t take_header(char *line, size_t one, size_t size, void *user_data)
{
    exchange *self = user_data;
    self->last_arrival = clock_seconds();
    char *header = arena_format(self->client->memory, "%.*s", (int)size, line);
    if (!header || self->reply->headers.count == MOST_HEADERS)
        return 0;
    header[strcspn(header, "\r\n")] = '\0';
    if (strncmp(header, "HTTP/", strlen("HTTP/")) == 0) /* a proxy's reply may have come first */
        self->reply->headers.count = 0;
    return LIST_PUSH(self->client->memory, &self->reply->headers, header) ? one * size : 0;
}

static size_t take_body(char *bytes, size_t one, size_t size, void *user_data)
{
    exchange *self = user_data;
    http_reply *reply = self->reply;
    self->client->easy_getinfo(self->client->handle, CURLINFO_RESPONSE_CODE, &reply->status);
    if (reply->status / 100 != 2) /* such a body is no progress, so an endless one ends as a stall */
        return one * size;
    bool is_taken = self->request->receive(self->request->receiver, reply, bytes, size);
    self->last_arrival = clock_seconds();
    return is_taken ? one * size : 0;
}

/* The library calls it about once a second while nothing arrives. */
static int is_stalled(void *user_data, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    const exchange *self = user_data;
    return clock_seconds() - self->last_arrival > self->request->patience;
}

static bool add_header(http_client *client, const char *header)
{
    struct curl_slist *longer = header ? client->slist_append(client->headers, header) : NULL;
    client->headers = longer ? longer : client->headers;
    return longer || error_out_of_memory(client->memory->error);
}

/* Sizes and ranges count the file's own bytes, so it must not be compressed on the way. */
static bool make_headers(http_client *client, const http_request *request)
{
    arena *memory = client->memory;
    return add_header(client, "User-Agent: millrace/" MILLRACE_VERSION) &&
           add_header(client, "Accept-Encoding: identity") &&
           (!*request->token ||
            add_header(client, arena_format(memory, "Authorization: Bearer %s", request->token))) &&
           (!request->offset ||
            add_header(client, arena_format(memory, "Range: bytes=%" PRId64 "-", request->offset)));
}

static CURLcode perform(exchange *self)
{
    http_client *client = self->client;
    CURL *handle = client->handle;
    const http_request *request = self->request;
    client->easy_reset(handle);
    client->cause[0] = '\0';
    client->easy_setopt(handle, CURLOPT_ERRORBUFFER, client->cause);
    client->easy_setopt(handle, CURLOPT_HTTPHEADER, client->headers);
    client->easy_setopt(handle, CURLOPT_NOBODY, (long)!request->receive);
    client->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    client->easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)BUFFER_SIZE);
    client->easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS,
                        (long)ceil(1000 * fmin(request->patience, CONNECTING_SECONDS)));
    client->easy_setopt(handle, CURLOPT_TIMEOUT_MS,
                        request->receive ? 0L : (long)ceil(1000 * request->patience));
    client->easy_setopt(handle, CURLOPT_HEADERFUNCTION, take_header);
    client->easy_setopt(handle, CURLOPT_HEADERDATA, self);
    client->easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    client->easy_setopt(handle, CURLOPT_WRITEDATA, self);
    client->easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, is_stalled);
    client->easy_setopt(handle, CURLOPT_XFERINFODATA, self);
    client->easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    if (environment_certificate_file())
        client->easy_setopt(handle, CURLOPT_CAINFO, environment_certificate_file());
    if (environment_certificate_folder())
        client->easy_setopt(handle, CURLOPT_CAPATH, environment_certificate_folder());
    CURLcode code = client->easy_setopt(handle, CURLOPT_URL, request->url);
    code = code ? code : client->easy_perform(handle);
    client->easy_setopt(handle, CURLOPT_NOPROGRESS, 1L); /* closing a connection may report progress too */
    return code;
}

static void describe_failure(const exchange *self, CURLcode code)
{
    const http_client *client = self->client;
    self->reply->failure =
        code == CURLE_ABORTED_BY_CALLBACK
            ? arena_format(client->memory, "nothing arrived for %g seconds", self->request->patience)
            : arena_string(client->memory, *client->cause ? client->cause : client->easy_strerror(code));
    if (code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_RESOLVE_PROXY ||
        code == CURLE_COULDNT_CONNECT)
        self->reply->failure_kind = HTTP_UNREACHABLE;
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
        code == CURLE_URL_MALFORMAT)
        self->reply->failure_kind = HTTP_HOPELESS;
    if (code == CURLE_OUT_OF_MEMORY)
        error_out_of_memory(client->memory->error);
}

bool http_send(http_client *client, const http_request *request, http_reply *reply)
{
    *reply = (http_reply){0};
    exchange self = {client, request, reply, clock_seconds()};
    if (make_headers(client, request)) {
        CURLcode code = perform(&self);
        char *redirect = NULL;
        client->easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &reply->status);
        client->easy_getinfo(client->handle, CURLINFO_REDIRECT_URL, &redirect);
        reply->redirect = arena_string(client->memory, redirect);
        if (code)
            describe_failure(&self, code);
    }
    client->slist_free_all(client->headers);
    client->headers = NULL;
    return !client->memory->error->code;
}

const char *http_header(const http_reply *reply, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < reply->headers.count; i++) {
        const char *header = reply->headers.items[i];
        if (strncasecmp(header, name, length) == 0 && header[length] == ':')
            return header + length + 1 + strspn(header + length + 1, " \t");
    }
    return NULL;
}

const char *http_origin(http_client *client, const char *url)
{
    CURLU *parsed = client->url();
    char *scheme = NULL;
    char *host = NULL;
    char *port = NULL;
    bool is_sound = parsed && !client->url_set(parsed, CURLUPART_URL, url, 0) &&
                    !client->url_get(parsed, CURLUPART_SCHEME, &scheme, 0) &&
                    !client->url_get(parsed, CURLUPART_HOST, &host, 0) &&
                    !client->url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) &&
                    text_is_among(scheme, MR_NAMES("http", "https"));
    const char *origin = is_sound ? arena_format(client->memory, "%s://%s:%s", scheme, host, port) : NULL;
    client->free(scheme);
    client->free(host);
    client->free(port);
    client->url_cleanup(parsed);
    return origin;
}
