/* PNG images, through libpng. */
#include "data/codecs/codec.h"

#include <png.h>
#include <string.h>

typedef struct decoder {
    mr_element *element;
    const uint8_t *next, *end;
    png_structp png;
    png_infop info;
} decoder;

static void fail(png_structp png, png_const_charp cause)
{
    const decoder *self = png_get_error_ptr(png);
    error_set(self->element->error, MR_BAD_DATA, "the PNG image is damaged (%s); fetch it again or remove it",
              cause);
    png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

static void read_bytes(png_structp png, png_bytep bytes, size_t size)
{
    decoder *self = png_get_io_ptr(png);
    if (size > (size_t)(self->end - self->next)) {
        codec_truncated(self->element, "PNG");
        png_longjmp(png, 1);
    }
    memcpy(bytes, self->next, size);
    self->next += size;
}

/* Tells the library what to make of the stored samples, and makes room for that. */
static bool choose_samples(decoder *self, decoded *image)
{
    png_structp png = self->png;
    int channels = png_get_channels(png, self->info);
    if (image->samples == SAMPLES_NUMBERS) {
        if (png_get_bit_depth(png, self->info) == 16)
            image->samples = SAMPLES_WIDE_NUMBERS;
        if (png_get_bit_depth(png, self->info) == 1)
            image->form = STORED_BILEVEL;
        png_set_packing(png);
        if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
            png_set_swap(png);
    } else {
        int type = png_get_color_type(png, self->info);
        bool has_alpha = type & PNG_COLOR_MASK_ALPHA || png_get_valid(png, self->info, PNG_INFO_tRNS);
        channels = (type & PNG_COLOR_MASK_COLOR ? 3 : 1) + has_alpha;
        png_set_expand(png);
        png_set_scale_16(png);
    }
    return decoded_allocate(self->element, image, png_get_image_height(png, self->info),
                            png_get_image_width(png, self->info), channels);
}

static bool read_pixels(decoder *self, decoded *image)
{
    png_structp png = self->png;
    png_set_read_fn(png, self, read_bytes);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* decoded_allocate has the limit */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, (png_const_bytep) "eXIf", 1);
    png_read_info(png, self->info);
    if (!choose_samples(self, image))
        return false;
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, self->info);
    image->channels = png_get_channels(png, self->info); /* fewer, if the transparency chunk is empty */
    for (int pass = 0; pass < passes; pass++)
        for (int64_t y = 0; y < image->height; y++)
            png_read_row(png, image->pixels + (size_t)(y * image->width) * decoded_pixel_bytes(image), NULL);
    png_colorp palette;
    int entries;
    if (image->samples == SAMPLES_NUMBERS && png_get_color_type(png, self->info) == PNG_COLOR_TYPE_PALETTE &&
        png_get_PLTE(png, self->info, &palette, &entries))
        palette_resolve(image, (const uint8_t *)palette, (size_t)entries, sizeof *palette);
    png_read_end(png, self->info);
    png_uint_32 exif_size;
    png_bytep exif;
    return !png_get_eXIf_1(png, self->info, &exif_size, &exif) ||
           decoded_orient(self->element, image, exif_orientation(exif, exif_size));
}

static bool read_or_escape(decoder *self, decoded *image)
{
    if (setjmp(png_jmpbuf(self->png)))
        return false;
    return read_pixels(self, image);
}

bool png_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image)
{
    decoder self = {.element = element, .next = bytes, .end = bytes + size};
    self.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &self, fail, ignore_warning);
    self.info = png_create_info_struct(self.png);
    bool done = self.info ? read_or_escape(&self, image)
                          : FAIL(element->error, MR_OUT_OF_MEMORY, "out of memory for the PNG decoder");
    png_destroy_read_struct(&self.png, &self.info, NULL);
    return done;
}

const void *png_encode(arena *memory, const decoded *image, size_t *size)
{
    png_image header = {.version = PNG_IMAGE_VERSION,
                        .width = (png_uint_32)image->width,
                        .height = (png_uint_32)image->height,
                        .format = PNG_FORMAT_RGB};
    *size = PNG_IMAGE_PNG_SIZE_MAX(header);
    void *bytes = arena_allocate(memory, *size, 1);
    if (!bytes || png_image_write_to_memory(&header, bytes, size, 0, image->pixels, 0, NULL))
        return bytes;
    error_set(memory->error, MR_OUT_OF_MEMORY, "cannot encode a PNG image: %s", header.message);
    return NULL;
}
