/* Image file formats, which are told by content. Failures go to the element's error, and name no file. */
#ifndef DATA_CODECS_CODEC_H
#define DATA_CODECS_CODEC_H

#include "data/images/picture.h"

/* 8-bit pixels in the element's memory. */
typedef struct decoded {
    uint8_t *pixels;
    int64_t height, width;
    int channels;    /* grey, grey and alpha, RGB or RGBA */
    int orientation; /* EXIF's, or 0 */
} decoded;

bool codec_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image);

/* Whether a file's first bytes are those of an image, even of one that cannot be decoded. */
bool codec_recognizes(const uint8_t *head, size_t size);

/* Refuses a size of no pixels or of too many, and else makes room for the pixels. */
bool decoded_allocate(mr_element *element, decoded *image, int64_t height, int64_t width, int channels);

/* Fails with the message for a file that ends early. */
bool codec_truncated(mr_element *element, const char *format);

bool jpeg_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image);
bool png_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image);
bool bmp_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image);
bool gif_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image);

/* The main image's orientation in EXIF data that starts at its TIFF header; 0 if there is none. */
int exif_orientation(const uint8_t *bytes, size_t size);

/* An unsigned number of up to 8 bytes. */
static inline uint64_t read_unsigned(const uint8_t *bytes, int count, bool is_big_endian)
{
    uint64_t number = 0;
    for (int i = 0; i < count; i++)
        number = number << 8 | bytes[is_big_endian ? i : count - 1 - i];
    return number;
}

/* The bytes of a PNG file of an RGB image. */
const void *png_encode(arena *memory, const decoded *image, size_t *size);

#endif
