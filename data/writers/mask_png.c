/* Predicted masks as PNG files, which say that they are predictions. */
#include "data/writers/mask_png.h"

#include "core/storage/file.h"

#include <png.h>
#include <string.h>

enum {
    HEADER_BYTES = 33 /* of the signature and the first chunk */
};

/* The chunk that follows the header: its length, type, keyword, text and checksum. */
static const char mark[] = "\0\0\0\x21tEXtComment\0A mask that was predicted\x60\x6c\x31\x20";
#define MARK_BYTES (sizeof mark - 1)

static bool check_replaceable(error_state *error, const char *path)
{
    char head[HEADER_BYTES + MARK_BYTES] = {0};
    size_t size = sizeof head;
    if (!file_exists(path))
        return true;
    return file_read_head(error, path, head, &size) &&
           (!size || memcmp(head + HEADER_BYTES, mark, MARK_BYTES) == 0 ||
            FAIL(
                error, MR_INVALID_ARGUMENT,
                "%s: this file is no earlier prediction, and would be replaced by one; choose another folder",
                path));
}

static png_uint_32 format_of(const mask_legend *legend)
{
    if (legend_has_colors(legend))
        return PNG_FORMAT_RGB;
    if (legend->values.items[legend->values.count - 1] > UINT8_MAX)
        return PNG_FORMAT_LINEAR_Y;
    return legend->has_palette ? PNG_FORMAT_RGB_COLORMAP : PNG_FORMAT_GRAY;
}

static const void *pack_values(arena *memory, const mask_file *mask, png_uint_32 format)
{
    size_t count = (size_t)(mask->height * mask->width);
    size_t size = PNG_IMAGE_PIXEL_SIZE(format);
    uint8_t *pixels = arena_allocate(memory, count, size);
    for (size_t i = 0; pixels && i < count; i++) {
        if (format == PNG_FORMAT_LINEAR_Y)
            ((uint16_t *)pixels)[i] = (uint16_t)mask->values[i];
        else
            for (size_t byte = 0; byte < size; byte++)
                pixels[i * size + byte] = (uint8_t)(mask->values[i] >> 8 * (size - 1 - byte));
    }
    return pixels;
}

static const char *encode(arena *memory, const mask_legend *legend, const mask_file *mask, size_t *size)
{
    uint8_t palette[UINT8_MAX + 1][3];
    for (int value = 0; value <= UINT8_MAX; value++)
        legend_color(value, palette[value]);
    png_image header = {.version = PNG_IMAGE_VERSION,
                        .width = (png_uint_32)mask->width,
                        .height = (png_uint_32)mask->height,
                        .format = format_of(legend),
                        .colormap_entries = COUNT_OF(palette)};
    const void *pixels = pack_values(memory, mask, header.format);
    *size = PNG_IMAGE_PNG_SIZE_MAX(header);
    char *bytes = pixels ? arena_allocate(memory, *size, 1) : NULL;
    if (!bytes || png_image_write_to_memory(&header, bytes, size, 0, pixels, 0, palette))
        return bytes;
    error_set(memory->error, MR_OUT_OF_MEMORY, "cannot encode a PNG image: %s", header.message);
    return NULL;
}

bool mask_png_write(error_state *error, const char *path, const mask_legend *legend, const mask_file *mask)
{
    arena memory = {.error = error};
    size_t size;
    const char *bytes = check_replaceable(error, path) ? encode(&memory, legend, mask, &size) : NULL;
    file_writer writer;
    if (bytes && file_writer_open(&writer, error, path)) {
        if (file_writer_append(&writer, bytes, HEADER_BYTES) &&
            file_writer_append(&writer, mark, MARK_BYTES) &&
            file_writer_append(&writer, bytes + HEADER_BYTES, size - HEADER_BYTES))
            file_writer_commit(&writer);
        else
            file_writer_abandon(&writer);
    }
    arena_free(&memory);
    return !error->code;
}
