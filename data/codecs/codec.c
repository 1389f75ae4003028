/* Telling an image file's format by its content. */
#include "data/codecs/codec.h"

#include <string.h>
#include <strings.h>

#define SIGNATURE(offset, bytes) offset, sizeof(bytes) - 1, bytes

static const struct format {
    const char *name;
    size_t offset, length;
    const char *signature;
    bool (*decode)(mr_element *element, const uint8_t *bytes, size_t size, decoded *image);
} formats[] = {
    {"JPEG", SIGNATURE(0, "\xff\xd8\xff"), jpeg_decode},
    {"PNG", SIGNATURE(0, "\x89PNG"), png_decode},
    {"GIF", SIGNATURE(0, "GIF87a"), gif_decode},
    {"GIF", SIGNATURE(0, "GIF89a"), gif_decode},
    {"BMP", SIGNATURE(0, "BM"), bmp_decode},
    {"TIFF", SIGNATURE(0, "II*\0"), tiff_decode},
    {"TIFF", SIGNATURE(0, "MM\0*"), tiff_decode},
    {"TIFF", SIGNATURE(0, "II+\0"), tiff_decode},
    {"TIFF", SIGNATURE(0, "MM\0+"), tiff_decode},
    {"WebP", SIGNATURE(8, "WEBP"), webp_decode},
    {"AVIF", SIGNATURE(4, "ftypavi"), NULL},
    {"HEIC", SIGNATURE(4, "ftyphe"), NULL},
    {"HEIC", SIGNATURE(4, "ftypmif1"), NULL},
    {"HEIC", SIGNATURE(4, "ftypmsf1"), NULL},
    {"JPEG 2000", SIGNATURE(4, "jP  \r\n"), NULL},
    {"JPEG XL", SIGNATURE(4, "JXL \r\n"), NULL},
    {"Photoshop", SIGNATURE(0, "8BPS\0"), NULL},
    {"PDF", SIGNATURE(0, "%PDF-"), NULL},
};

static const struct format *format_of(const uint8_t *bytes, size_t size)
{
    for (const struct format *known = formats; known < formats + COUNT_OF(formats); known++)
        if (size >= known->offset + known->length &&
            !memcmp(bytes + known->offset, known->signature, known->length))
            return known;
    return NULL;
}

bool codec_recognizes(const uint8_t *head, size_t size)
{
    const struct format *format = format_of(head, size);
    /* A table can start with "BM" too, but has no zero where the upper half of a BMP header's size lies. */
    return format && (format->decode != bmp_decode || (size >= 18 && !head[16] && !head[17]));
}

/* What a download often leaves in an image's place. */
static const char *describe_text(const uint8_t *bytes, size_t size)
{
    static const struct {
        const char *words, *meaning;
    } signs[] = {
        {"<!doctype html", "an HTML page"}, {"<html", "an HTML page"},  {"<head", "an HTML page"},
        {"<body", "an HTML page"},          {"<svg", "an SVG drawing"}, {"<?xml", "an XML document"},
        {"git-lfs", "a Git LFS pointer"},
    };
    char head[512] = {0};
    memcpy(head, bytes, size < sizeof head ? size : sizeof head - 1);
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strcasestr(head, signs[i].words))
            return signs[i].meaning;
    return NULL;
}

bool codec_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image)
{
    if (!size)
        return FAIL(element->error, MR_BAD_DATA, "the file is empty; fetch it again or remove it");
    const struct format *format = format_of(bytes, size);
    if (format && format->decode)
        return format->decode(element, bytes, size, image);
    if (format)
        return FAIL(element->error, MR_UNSUPPORTED,
                    "this is a %s file, which cannot be read; convert it to JPEG or PNG", format->name);
    for (format = formats; format->decode; format++)
        if (!format->offset && size < format->length && !memcmp(bytes, format->signature, size))
            return codec_truncated(element, format->name);
    const char *meaning = describe_text(bytes, size);
    if (meaning)
        return FAIL(element->error, MR_BAD_DATA, "this is %s, not an image; fetch it again or remove it",
                    meaning);
    return FAIL(element->error, MR_BAD_DATA,
                "this is not a JPEG, PNG, BMP, GIF, WebP or TIFF image; convert it or remove it");
}

bool decoded_allocate(mr_element *element, decoded *image, int64_t height, int64_t width, int channels)
{
    if (height < 1 || width < 1)
        return FAIL(element->error, MR_BAD_DATA, "the image has no pixels; remove it");
    if (height > MOST_PIXELS / width)
        return FAIL(element->error, MR_UNSUPPORTED,
                    "the image claims a width of %" PRId64 " and a height of %" PRId64
                    ", over the limit of 2^28 pixels; shrink it or remove it",
                    width, height);
    image->height = height;
    image->width = width;
    image->channels = channels;
    image->pixels = element_take(element, (size_t)(height * width), decoded_pixel_bytes(image));
    return image->pixels != NULL;
}

/* An index is the number, unless an encoder has only packed the levels of a grey mask into a palette. Nobody
 * chooses greys that are too dark to see in order to show classes, so those tell of that. */
static bool holds_numbers(const uint8_t *palette, size_t entries, size_t entry_bytes)
{
    enum {
        FIRST_VISIBLE = 40
    };
    bool has_dark = false;
    for (const uint8_t *color = palette; entries--; color += entry_bytes) {
        if (color[0] != color[1] || color[0] != color[2] || (color[0] >= FIRST_VISIBLE && color[0] < 255))
            return false;
        has_dark |= color[0] > 0 && color[0] < FIRST_VISIBLE;
    }
    return has_dark;
}

static bool is_grey(const uint8_t *color, size_t level)
{
    return color[0] == level && color[1] == level && color[2] == level;
}

static stored_form palette_form(const decoded *image, const uint8_t *palette, size_t entries,
                                size_t entry_bytes)
{
    bool is_grey_scale = entries == UINT8_MAX + 1;
    bool is_bilevel = entries >= 2; /* black and white, and then black to fill the palette */
    for (size_t i = 0; i < entries; i++) {
        is_grey_scale &= is_grey(palette + i * entry_bytes, i);
        is_bilevel &= is_grey(palette + i * entry_bytes, i == 1 ? UINT8_MAX : 0);
    }
    for (int64_t i = 0; is_bilevel && i < image->height * image->width; i++)
        is_bilevel = image->pixels[i] <= 1;
    if (is_bilevel)
        return STORED_BILEVEL;
    return is_grey_scale || holds_numbers(palette, entries, entry_bytes) ? STORED_LEVELS : STORED_INDICES;
}

void palette_resolve(decoded *image, const uint8_t *palette, size_t entries, size_t entry_bytes)
{
    image->form = palette_form(image, palette, entries, entry_bytes);
    for (size_t i = 0; i < entries && i < COUNT_OF(image->palette); i++)
        memcpy(image->palette[i], palette + i * entry_bytes, sizeof *image->palette);
    if (image->form != STORED_LEVELS)
        return;
    for (uint8_t *pixel = image->pixels; pixel < image->pixels + image->height * image->width; pixel++)
        *pixel = *pixel < entries ? palette[*pixel * entry_bytes] : *pixel;
}

bool codec_truncated(mr_element *element, const char *format)
{
    return FAIL(element->error, MR_BAD_DATA, "the %s image is truncated; fetch it again or remove it",
                format);
}
