/* One model on the hub: addresses, redirects, retries, and what its replies mean. */
#include "formats/hub/download/remote.h"

#include "core/base/text/text.h"
#include "core/base/threads/clock.h"
#include "formats/hub/download/environment.h"
#include "formats/hub/download/http.h"
#include "formats/hub/download/names.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define HURRIED_SECONDS 3.0
#define FIRST_PAUSE_SECONDS 0.1 /* each later one is three times as long */
#define LONGEST_PAUSE_SECONDS 60.0
#define UNRESERVED "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~"

enum {
    MOST_ATTEMPTS = 6, /* in a row that bring nothing new */
    MOST_REDIRECTS = 10,
};

enum {
    STATUS_PARTIAL = 206,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_TIMEOUT = 408,
    STATUS_BAD_RANGE = 416,
    STATUS_TOO_MANY_REQUESTS = 429,
    STATUS_SERVER_ERROR = 500,
};

struct remote {
    mr_context *mr;
    arena *memory;
    http_client *client;
    const char *name, *endpoint, *origin, *token;
    bool has_answered;
};

remote *remote_open(mr_context *mr, arena *memory, const char *name)
{
    remote self = {mr, memory, .name = name, .endpoint = environment_endpoint(memory),
                   .token = environment_token(memory)};
    self.client = self.endpoint && self.token ? http_open(memory) : NULL;
    if (!self.client)
        return NULL;
    self.origin = http_origin(self.client, self.endpoint);
    if (!self.origin)
        error_set(memory->error, MR_INVALID_ARGUMENT,
                  "HF_ENDPOINT must be an address that starts with https:// or http://");
    remote *opened = self.origin ? arena_copy(memory, &self, 1, sizeof self) : NULL;
    if (!opened)
        http_close(self.client);
    return opened;
}

void remote_close(remote *self)
{
    if (self)
        http_close(self->client);
}

static void append_escaped(text *out, const char *string, const char *kept)
{
    text_append(out, "/");
    for (; *string; string++)
        if (strchr(kept, *string))
            text_append_bytes(out, string, 1);
        else
            text_append(out, "%%%02X", (unsigned char)*string);
}

static const char *address_of(const remote *self, const char *revision, const char *file)
{
    text url = {.memory = self->memory};
    text_append(&url, "%s/%s/resolve", self->endpoint, self->name);
    append_escaped(&url, revision, UNRESERVED);
    append_escaped(&url, file, UNRESERVED "/");
    return text_string(&url);
}

/* -1 unless a header starts with a size. */
static int64_t size_in(const char *header)
{
    size_t digits = header ? strspn(header, "0123456789") : 0;
    return digits && digits < 18 ? strtoll(header, NULL, 10) : -1;
}

/* The first reply that tells a fact counts. A redirect's own ETag and length may be those of its message. */
static void note_facts(remote_file *file, const http_reply *reply, bool trusts_etag)
{
    file->commit = file->commit ? file->commit : http_header(reply, "X-Repo-Commit");
    file->hash = file->hash ? file->hash : http_header(reply, "X-Linked-Etag");
    file->hash = file->hash || !trusts_etag ? file->hash : http_header(reply, "ETag");
    file->size = file->size >= 0 ? file->size : size_in(http_header(reply, "X-Linked-Size"));
    file->size =
        file->size >= 0 || reply->redirect ? file->size : size_in(http_header(reply, "Content-Length"));
}

static bool is_secure(const char *origin)
{
    return strncmp(origin, "https:", strlen("https:")) == 0;
}

/* Follows redirects, and drops the token for good at the first that leaves the endpoint. If `facts` are
 * wanted, it stops there once they are known: a store of files knows nothing of commits. */
static bool follow(remote *self, http_request request, http_reply *reply, remote_file *facts)
{
    for (int redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
        if (!http_send(self->client, &request, reply))
            return false;
        self->has_answered |= reply->status != 0;
        const char *origin = reply->redirect ? http_origin(self->client, reply->redirect) : self->origin;
        if (!origin || (is_secure(self->origin) && !is_secure(origin)))
            return FAIL(self->memory->error, MR_IO_ERROR, "%s redirects to an address that is not https",
                        self->origin);
        bool leaves = strcasecmp(origin, self->origin) != 0;
        if (facts)
            note_facts(facts, reply, leaves ? http_header(reply, "X-Repo-Commit") != NULL : !reply->redirect);
        if (!reply->redirect || (facts && leaves && facts->commit && facts->hash))
            return true;
        request.url = reply->redirect;
        request.token = leaves ? "" : request.token;
    }
    return FAIL(self->memory->error, MR_IO_ERROR, "%s redirects more than %d times; check HF_ENDPOINT",
                self->origin, MOST_REDIRECTS);
}

static bool is_success(const http_reply *reply)
{
    return !reply->failure && (reply->status / 100 == 2 || reply->redirect);
}

/* A server that has never answered is taken to be out of reach, so that a machine with no network fails at
 * once. */
static bool may_pass(const remote *self, const http_reply *reply)
{
    if (reply->failure)
        return reply->failure_kind == HTTP_INTERRUPTED ||
               (reply->failure_kind == HTTP_UNREACHABLE && self->has_answered);
    return reply->status >= STATUS_SERVER_ERROR || reply->status == STATUS_TOO_MANY_REQUESTS ||
           reply->status == STATUS_TIMEOUT;
}

static const char *cause_of(const remote *self, const http_reply *reply)
{
    if (reply->failure)
        return reply->failure;
    const char *message = http_header(reply, "X-Error-Message");
    const char *cause = arena_format(self->memory, "HTTP %ld%s%.300s", reply->status, message ? ": " : "",
                                     message ? message : "");
    return cause ? cause : "";
}

/* Waits before another attempt, or returns false if there should be none. */
static bool back_off(const remote *self, const char *file, const http_reply *reply, int failures)
{
    if (failures >= MOST_ATTEMPTS || !may_pass(self, reply))
        return false;
    int64_t asked = size_in(http_header(reply, "Retry-After"));
    double pause =
        fmin(asked >= 0 ? (double)asked : FIRST_PAUSE_SECONDS * pow(3, failures - 1), LONGEST_PAUSE_SECONDS);
    mr_log(self->mr, MR_LOG_INFO, "%s: %s: %s; trying again in %.1f s", self->name, file,
           cause_of(self, reply), pause);
    clock_sleep(pause);
    return true;
}

static const char *advice_for(const remote *self, const http_reply *reply)
{
    if (reply->failure && reply->failure_kind == HTTP_HOPELESS)
        return "check HF_ENDPOINT, and SSL_CERT_FILE if a proxy has its own certificate";
    if (!reply->failure && reply->status == STATUS_UNAUTHORIZED)
        return *self->token ? "check the model's name, and that the token (HF_TOKEN, or the token file) is "
                              "valid and may read it"
                            : "check the model's name; if it is private or gated, set HF_TOKEN";
    if (!reply->failure && reply->status == STATUS_FORBIDDEN)
        return "if the model is gated, accept its terms on its page and set HF_TOKEN; a mirror may not offer "
               "it";
    if (!reply->failure && reply->status == STATUS_NOT_FOUND)
        return "check the model's name and its revision";
    return "check the network and HF_ENDPOINT, and run again to continue";
}

static bool refuse(const remote *self, const char *file, const http_reply *reply)
{
    return FAIL(self->memory->error, MR_IO_ERROR, "cannot get %s from %s (%s); %s", file, self->origin,
                cause_of(self, reply), advice_for(self, reply));
}

static bool lacks_only_the_file(const http_reply *reply)
{
    const char *code = http_header(reply, "X-Error-Code");
    return !reply->failure && reply->status == STATUS_NOT_FOUND &&
           (!code || text_equal(code, "EntryNotFound"));
}

static bool check_facts(const remote *self, const char *revision, remote_file *file)
{
    if (file->hash) {
        const char *digits = file->hash + strspn(file->hash, "W/\"");
        file->hash = arena_format(self->memory, "%.*s", (int)strcspn(digits, "\""), digits);
    }
    const char *lack = !name_is_of_commit(file->commit) ? "no commit"
                       : name_is_of_commit(revision) && !text_equal(revision, file->commit)
                           ? "another commit than was asked for"
                       : !name_is_of_blob(file->hash) ? "no SHA-1 or SHA-256"
                                                      : NULL;
    file->exists = true;
    return !lack || FAIL(self->memory->error, MR_BAD_DATA,
                         "%s gives %s for %s, so it is no hub; check HF_ENDPOINT and any proxy", self->origin,
                         lack, file->name);
}

bool remote_describe(remote *self, const char *revision, const char *name, bool is_hurried, remote_file *file)
{
    http_request request = {address_of(self, revision, name), self->token,
                            .patience =
                                fmin(environment_answer_seconds(), is_hurried ? HURRIED_SECONDS : INFINITY)};
    for (int failures = 1;; failures++) {
        http_reply reply;
        *file = (remote_file){name, .size = -1};
        if (!follow(self, request, &reply, file))
            return false;
        if (is_success(&reply))
            return check_facts(self, revision, file);
        if (lacks_only_the_file(&reply))
            return true;
        if (is_hurried || !back_off(self, name, &reply, failures))
            return refuse(self, name, &reply);
    }
}

/* One attempt at a file's bytes. */
typedef struct reading {
    const remote_file *file;
    remote_sink *sink;
    bool has_begun;
    bool is_astray; /* the server sends other bytes than were asked for */
} reading;

/* A server that does not know ranges sends the whole file again. */
static int64_t first_byte_of(const http_reply *reply)
{
    const char *range = http_header(reply, "Content-Range");
    if (reply->status != STATUS_PARTIAL)
        return 0;
    return range && strncmp(range, "bytes ", strlen("bytes ")) == 0 ? size_in(range + strlen("bytes ")) : -1;
}

static bool receive(void *receiver, const http_reply *reply, const void *bytes, size_t size)
{
    reading *self = receiver;
    int64_t offset = self->has_begun ? self->sink->size : first_byte_of(reply);
    self->has_begun = true;
    self->is_astray = (offset && offset != self->sink->size) ||
                      (self->file->size >= 0 && offset + (int64_t)size > self->file->size);
    return !self->is_astray && self->sink->write(self->sink, offset, bytes, size);
}

/* Leaves a failure in the reply unless the sink has the whole file. Each attempt starts at the hub, since the
 * addresses that it redirects to expire. */
static bool attempt_reading(remote *self, const remote_file *file, remote_sink *sink, http_reply *reply)
{
    reading attempt = {file, .sink = sink};
    http_request request = {address_of(self, file->commit, file->name),
                            self->token,
                            sink->size,
                            environment_stall_seconds(),
                            receive,
                            &attempt};
    if (!follow(self, request, reply, NULL))
        return false;
    if (attempt.is_astray || reply->status == STATUS_BAD_RANGE) {
        reply->failure = "the server sent other bytes than were asked for";
        return sink->write(sink, 0, "", 0);
    }
    if (is_success(reply) && sink->size < file->size)
        reply->failure = "the server sent only a part";
    return true;
}

bool remote_read(remote *self, const remote_file *file, remote_sink *sink)
{
    int64_t furthest = sink->size;
    for (int failures = 1; sink->size != file->size; failures++) {
        http_reply reply;
        if (!attempt_reading(self, file, sink, &reply))
            return false;
        if (is_success(&reply) || sink->size == file->size)
            return true;
        if (sink->size > furthest) {
            furthest = sink->size;
            failures = 1;
        }
        if (!back_off(self, file->name, &reply, failures))
            return refuse(self, file->name, &reply);
    }
    return true;
}
