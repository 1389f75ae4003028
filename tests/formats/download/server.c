/* A small hub on the loopback interface. It takes one request for each connection. */
#include "tests/formats/download/server.h"

#include "core/storage/file.h"
#include "tests/support/support.h"

#include <arpa/inet.h>
#include <nettle/base16.h>
#include <nettle/sha1.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct request {
    int connection;
    char method[8], path[512];
    size_t offset;
} request;

static bool is_large(const served_file *file)
{
    return file_has_suffix(file->name, ".safetensors");
}

static void served_hash(const served_file *file, char hash[65])
{
    uint8_t digest[SHA256_DIGEST_SIZE];
    size_t size = strlen(file->contents);
    memset(hash, 0, 65);
    if (is_large(file)) {
        struct sha256_ctx state;
        sha256_init(&state);
        sha256_update(&state, size, (const uint8_t *)file->contents);
        sha256_digest(&state, SHA256_DIGEST_SIZE, digest);
    } else {
        char header[32];
        struct sha1_ctx state;
        sha1_init(&state);
        sha1_update(&state, (size_t)sprintf(header, "blob %zu", size) + 1, (uint8_t *)header);
        sha1_update(&state, size, (const uint8_t *)file->contents);
        sha1_digest(&state, SHA1_DIGEST_SIZE, digest);
    }
    base16_encode_update(hash, is_large(file) ? SHA256_DIGEST_SIZE : SHA1_DIGEST_SIZE, digest);
}

PRINTF_LIKE(2) static void say(const request *asked, const char *format, ...)
{
    char bytes[2048];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(bytes, sizeof bytes, format, arguments);
    va_end(arguments);
    send(asked->connection, bytes, (size_t)size, MSG_NOSIGNAL);
}

static void send_bytes(const hub_server *server, const request *asked, served_file *file)
{
    mishap fate = file->reads < (int)COUNT_OF(file->mishaps) ? file->mishaps[file->reads] : MISHAP_NONE;
    file->reads++;
    size_t size = strlen(file->contents);
    size_t offset = server->ignores_ranges ? 0 : asked->offset;
    if (fate == MISHAP_BUSY || (offset && offset >= size)) {
        say(asked, "HTTP/1.0 %s\r\nRetry-After: 0\r\n\r\nnot now",
            fate == MISHAP_BUSY ? "503 Busy" : "416 No");
        return;
    }
    if (offset)
        say(asked, "HTTP/1.0 206 Partial\r\nContent-Range: bytes %zu-%zu/%zu\r\n", offset, size - 1, size);
    else
        say(asked, "HTTP/1.0 200 OK\r\n");
    say(asked, "Content-Length: %zu\r\n\r\n", size - offset + (fate == MISHAP_EXCESS));
    size_t count = fate == MISHAP_CUT || fate == MISHAP_STALL ? size / 3 : size - offset;
    say(asked, "%s%.*s", fate == MISHAP_DAMAGE || fate == MISHAP_EXCESS ? "?" : "",
        (int)count - (fate == MISHAP_DAMAGE), file->contents + offset);
    if (fate == MISHAP_STALL)
        recv(asked->connection, &(char){0}, 1, 0);
}

static void describe(const hub_server *server, const request *asked, const served_file *file,
                     bool is_resolved)
{
    char hash[65];
    served_hash(file, hash);
    const char *etag = file->etag ? file->etag : hash;
    size_t size = strlen(file->contents);
    if (is_resolved)
        say(asked, "HTTP/1.0 200 OK\r\nx-repo-commit: %s\r\netag: W/\"%s\"\r\ncontent-length: %zu\r\n\r\n",
            server->commit, etag, size);
    else if (is_large(file))
        say(asked,
            "HTTP/1.0 302 Found\r\nLocation: %s/bytes/%s\r\nX-Repo-Commit: %s\r\nX-Linked-Etag: "
            "\"%s\"\r\nX-Linked-Size: %zu\r\n\r\n",
            server->store ? server->store : "", file->name, server->commit, etag, size);
    else
        say(asked, "HTTP/1.0 307 Moved\r\nLocation: /bytes/%s\r\nETag: \"of the message\"\r\n\r\n",
            file->name);
}

static void answer(hub_server *server, const request *asked)
{
    char name[256] = "";
    bool is_resolved = sscanf(asked->path, "/bytes/%255s", name) == 1;
    sscanf(asked->path, "/mill/stone/resolve/%*[^/]/%255s", name);
    served_file *file = server->files;
    while (file->name && strcmp(file->name, name) != 0)
        file++;
    if (server->reply)
        say(asked, "HTTP/1.0 %s\r\n\r\n", server->reply);
    else if (!file->name)
        say(asked, "HTTP/1.0 404 Not Found\r\nX-Error-Code: %s\r\n\r\n",
            *name ? "EntryNotFound" : "RepoNotFound");
    else if (is_resolved && strcmp(asked->method, "GET") == 0)
        send_bytes(server, asked, file);
    else
        describe(server, asked, file, is_resolved);
}

static bool read_request(hub_server *server, request *asked)
{
    char bytes[4096] = "";
    for (size_t size = 0; !strstr(bytes, "\r\n\r\n"); size = strlen(bytes))
        if (recv(asked->connection, bytes + size, sizeof bytes - size - 1, 0) <= 0)
            return false;
    sscanf(bytes, "%7s %511s", asked->method, asked->path);
    const char *range = strstr(bytes, "Range: bytes=");
    const char *token = strstr(bytes, "Bearer ");
    asked->offset = range ? strtoul(range + strlen("Range: bytes="), NULL, 10) : 0;
    size_t used = strlen(server->log);
    snprintf(server->log + used, sizeof server->log - used, "%s %s from %zu %.*s\n", asked->method,
             asked->path, asked->offset, token ? (int)strcspn(token, "\r") : 0, token ? token : "");
    return true;
}

static void *serve(void *argument)
{
    hub_server *server = argument;
    for (request asked = {0}; (asked.connection = accept(server->listener, NULL, NULL)) >= 0;) {
        if (read_request(server, &asked))
            answer(server, &asked);
        close(asked.connection);
    }
    return NULL;
}

void server_start(hub_server *server)
{
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    server->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(server->listener, (struct sockaddr *)&place, sizeof place), 0);
    assert_int_equal(listen(server->listener, 16), 0);
    assert_int_equal(getsockname(server->listener, (struct sockaddr *)&place, &(socklen_t){sizeof place}), 0);
    snprintf(server->address, sizeof server->address, "http://127.0.0.1:%d", ntohs(place.sin_port));
    assert_int_equal(pthread_create(&server->thread, NULL, serve, server), 0);
}

void server_stop(hub_server *server)
{
    if (server->listener <= 0)
        return;
    shutdown(server->listener, SHUT_RDWR);
    pthread_join(server->thread, NULL);
    close(server->listener);
    server->listener = 0;
}
