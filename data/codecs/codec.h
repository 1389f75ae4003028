/* Image file formats, which are told by content. Failures go to the element's error, and name no file. */
#ifndef DATA_CODECS_CODEC_H
#define DATA_CODECS_CODEC_H

#include "data/engine/element.h"

#define MOST_PIXELS ((int64_t)1 << 28)

/* The code of a failure that is no fault of the file, such as a missing library, so that skip_bad stops too.
 */
#define NEVER_SKIPPED MR_INVALID_ARGUMENT

typedef enum sample_kind {
    SAMPLES_COLORS,       /* levels from 0 to 255 */
    SAMPLES_NUMBERS,      /* what the file stores, such as a palette's indices */
    SAMPLES_WIDE_NUMBERS, /* the same in 16 bits, which a decoder may give instead */
} sample_kind;

/* What a file's numbers are. */
typedef enum stored_form {
    STORED_LEVELS,
    STORED_INDICES, /* into a palette */
    STORED_BILEVEL, /* 0 is black, and 1 white */
    STORED_LOSSY,
    STORED_FORMS,
} stored_form;

/* Upright pixels in the element's memory. Start one as zero, with the `samples` that are wanted. */
typedef struct decoded {
    uint8_t *pixels;
    int64_t height, width;
    int channels; /* grey, grey and alpha, RGB or RGBA */
    sample_kind samples;
    stored_form form;                  /* known if numbers were wanted */
    uint8_t palette[UINT8_MAX + 1][3]; /* red, green and blue, with STORED_INDICES */
} decoded;

bool codec_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image);

/* Whether a file's first bytes are those of an image, even of one that cannot be decoded. */
bool codec_recognizes(const uint8_t *head, size_t size);

/* Refuses a size of no pixels or of too many, and else makes room for the pixels. */
bool decoded_allocate(mr_element *element, decoded *image, int64_t height, int64_t width, int channels);

static inline size_t decoded_pixel_bytes(const decoded *image)
{
    return (size_t)image->channels * (image->samples == SAMPLES_WIDE_NUMBERS ? 2 : 1);
}

/* Turns one channel of indices into the numbers that they stand for, and sets the form. A palette's entry
 * starts with its red, green and blue. */
void palette_resolve(decoded *image, const uint8_t *palette, size_t entries, size_t entry_bytes);

/* Fails with the message for a file that ends early. */
bool codec_truncated(mr_element *element, const char *format);

bool jpeg_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image);
bool png_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image);
bool bmp_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image);
bool gif_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image);
bool webp_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image);
bool tiff_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image);

/* The main image's orientation in EXIF data that starts at its TIFF header; 0 if there is none. */
int exif_orientation(const uint8_t *bytes, size_t size);
bool decoded_orient(mr_element *element, decoded *image, int orientation);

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
