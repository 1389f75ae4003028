/* Uncompressed BMP images. */
#include "data/codecs/codec.h"

enum {
    FILE_HEADER_BYTES = 14,
    OLD_HEADER_BYTES = 12,
    USUAL_HEADER_BYTES = 40,
    COMPRESSION_NONE = 0,
    COMPRESSION_MASKS = 3,
};

typedef struct bitmap {
    int64_t height, width; /* a negative height puts the top row first */
    int bits;
    uint64_t compression;
    uint32_t masks[3]; /* of red, green and blue, above 8 bits */
    size_t palette, entry_bytes, entries;
    size_t pixels;
} bitmap;

static uint32_t field(const uint8_t *bytes, size_t offset, int count)
{
    return (uint32_t)read_unsigned(bytes + offset, count, false);
}

/* Returns false if the file ends within it. */
static bool read_header(const uint8_t *bytes, size_t size, bitmap *self)
{
    size_t header = size >= FILE_HEADER_BYTES + 4 ? field(bytes, FILE_HEADER_BYTES, 4) : 0;
    bool is_old = header == OLD_HEADER_BYTES;
    if (size < FILE_HEADER_BYTES + (size_t)(is_old ? OLD_HEADER_BYTES : USUAL_HEADER_BYTES))
        return false;
    self->pixels = field(bytes, 10, 4);
    self->width = is_old ? (int64_t)field(bytes, 18, 2) : (int32_t)field(bytes, 18, 4);
    self->height = is_old ? (int64_t)field(bytes, 20, 2) : (int32_t)field(bytes, 22, 4);
    self->bits = (int)field(bytes, is_old ? 24 : 28, 2);
    self->compression = is_old ? COMPRESSION_NONE : field(bytes, 30, 4);
    self->palette = FILE_HEADER_BYTES + header;
    self->entry_bytes = is_old ? 3 : 4;
    self->entries = self->pixels > self->palette ? (self->pixels - self->palette) / self->entry_bytes : 0;
    size_t masks = FILE_HEADER_BYTES + USUAL_HEADER_BYTES;
    if (self->compression == COMPRESSION_MASKS && size < masks + sizeof self->masks)
        return false;
    for (size_t c = 0; c < 3; c++) {
        uint32_t usual = self->bits == 16 ? 0x7c00U >> 5 * c : 0xff0000U >> 8 * c;
        self->masks[c] = self->compression == COMPRESSION_MASKS ? field(bytes, masks + 4 * c, 4) : usual;
    }
    return self->pixels <= size;
}

static uint8_t unmask(uint32_t value, uint32_t mask)
{
    if (!mask)
        return 0;
    int shift = __builtin_ctz(mask);
    uint64_t level = (value & mask) >> shift;
    return (uint8_t)(mask >> shift == 255 ? level : level * 255 / (mask >> shift));
}

/* One channel gets the indices. */
static bool read_row(const bitmap *self, const uint8_t *bytes, const uint8_t *row, uint8_t *to, int channels)
{
    for (size_t x = 0; x < (size_t)self->width; x++, to += channels) {
        size_t bit = x * (size_t)self->bits;
        if (self->bits > 8) {
            for (int c = 0; c < 3; c++)
                to[c] = unmask(field(row, bit / 8, self->bits / 8), self->masks[c]);
            continue;
        }
        size_t index = row[bit / 8] >> (8 - (size_t)self->bits - bit % 8) & ((1U << self->bits) - 1);
        if (index >= self->entries)
            return false;
        for (size_t c = 0; c < (size_t)channels; c++)
            to[c] = channels == 1 ? (uint8_t)index : bytes[self->palette + index * self->entry_bytes + 2 - c];
    }
    return true;
}

/* Its entries start with blue. */
static void resolve_palette(decoded *image, const uint8_t *palette, size_t entries, size_t entry_bytes)
{
    uint8_t colors[UINT8_MAX + 1][3];
    entries = entries < COUNT_OF(colors) ? entries : COUNT_OF(colors);
    for (size_t i = 0; i < entries * 3; i++)
        colors[i / 3][i % 3] = palette[i / 3 * entry_bytes + 2 - i % 3];
    palette_resolve(image, *colors, entries, sizeof *colors);
}

bool bmp_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image)
{
    bitmap self;
    if (!read_header(bytes, size, &self))
        return codec_truncated(element, "BMP");
    bool has_known_depth =
        self.bits == 24 || (self.bits > 0 && self.bits <= 32 && !(self.bits & (self.bits - 1)));
    if (!has_known_depth || (self.compression != COMPRESSION_NONE && self.compression != COMPRESSION_MASKS))
        return FAIL(element->error, MR_UNSUPPORTED,
                    "the BMP image is compressed or damaged; convert it to PNG");
    int channels = image->samples == SAMPLES_NUMBERS && self.bits <= 8 ? 1 : 3;
    if (!decoded_allocate(element, image, self.height < 0 ? -self.height : self.height, self.width, channels))
        return false;
    size_t row_bytes = (size_t)(self.width * self.bits + 7) / 8;
    size_t stride = (row_bytes + 3) / 4 * 4;
    if ((size_t)(image->height - 1) * stride + row_bytes > size - self.pixels)
        return codec_truncated(element, "BMP");
    for (int64_t y = 0; y < image->height; y++) {
        size_t stored = (size_t)(self.height < 0 ? y : image->height - 1 - y);
        if (!read_row(&self, bytes, bytes + self.pixels + stored * stride,
                      image->pixels + y * self.width * channels, channels))
            return FAIL(element->error, MR_BAD_DATA,
                        "the BMP image uses a colour that its palette lacks; remove it");
    }
    if (channels == 1)
        resolve_palette(image, bytes + self.palette, self.entries, self.entry_bytes);
    return true;
}
