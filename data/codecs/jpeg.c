/* JPEG images, through libjpeg-turbo. */
#include "data/codecs/codec.h"

#include "data/codecs/ycbcr.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

enum {
    MOST_SCANS = 200, /* each is a pass over the whole image; encoders write about ten */
    ROWS_AT_ONCE = 16,
};

typedef struct decoder {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    mr_element *element;
    jmp_buf escape;
} decoder;

static void fail(j_common_ptr jpeg)
{
    decoder *self = (decoder *)jpeg;
    int code = jpeg->err->msg_code;
    char cause[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, cause);
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER)
        codec_truncated(self->element, "JPEG");
    else if (code == JERR_IMAGE_TOO_BIG)
        error_set(
            self->element->error, MR_UNSUPPORTED,
            "the image claims a width of %u and a height of %u, which is too large; shrink it or remove it",
            self->jpeg.image_width, self->jpeg.image_height);
    else
        error_set(self->element->error, code == JERR_OUT_OF_MEMORY ? MR_OUT_OF_MEMORY : MR_BAD_DATA,
                  "the JPEG image cannot be decoded (%s); save it again or remove it", cause);
    longjmp(self->escape, 1);
}

/* The library only warns when it makes up pixels. */
static void check_warning(j_common_ptr jpeg, int level)
{
    int code = jpeg->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR && code != JWRN_ADOBE_XFORM &&
        code != JWRN_NOT_SEQUENTIAL)
        fail(jpeg);
}

static void check_scans(j_common_ptr jpeg)
{
    decoder *self = (decoder *)jpeg;
    if (self->jpeg.input_scan_number <= MOST_SCANS)
        return;
    error_set(self->element->error, MR_UNSUPPORTED, "the JPEG image has over %d scans; save it again",
              MOST_SCANS);
    longjmp(self->escape, 1);
}

static int orientation_of(const struct jpeg_decompress_struct *jpeg)
{
    static const char prefix[] = "Exif\0";
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next)
        if (marker->data_length > sizeof prefix && memcmp(marker->data, prefix, sizeof prefix) == 0)
            return exif_orientation(marker->data + sizeof prefix, marker->data_length - sizeof prefix);
    return 0;
}

/* Adobe's programs store the inks inverted. */
static void convert_inks(decoded *image, bool is_inverted)
{
    int flip = is_inverted ? 0 : 255;
    for (int64_t i = 0; i < image->height * image->width; i++) {
        int black = image->pixels[4 * i + 3] ^ flip;
        for (int c = 0; c < 3; c++)
            image->pixels[3 * i + c] = (uint8_t)(((image->pixels[4 * i + c] ^ flip) * black + 127) / 255);
    }
    image->channels = 3;
}

static void read_scanlines(struct jpeg_decompress_struct *jpeg, const decoded *image)
{
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW rows[ROWS_AT_ONCE];
        JDIMENSION count = 0;
        for (; count < ROWS_AT_ONCE && jpeg->output_scanline + count < jpeg->output_height; count++)
            rows[count] = image->pixels + (jpeg->output_scanline + count) * image->width * image->channels;
        jpeg_read_scanlines(jpeg, rows, count);
    }
}

static bool read_pixels(decoder *self, const uint8_t *bytes, size_t size, decoded *image)
{
    struct jpeg_decompress_struct *jpeg = &self->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &self->progress;
    jpeg_mem_src(jpeg, bytes, size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(jpeg, TRUE);
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return FAIL(self->element->error, MR_UNSUPPORTED, "the JPEG image has %d channels; save it as RGB",
                    jpeg->num_components);
    if (!decoded_allocate(self->element, image, jpeg->image_height, jpeg->image_width, jpeg->num_components))
        return false;
    int orientation = orientation_of(jpeg);
    jpeg->dct_method = JDCT_ISLOW;
    jpeg->raw_data_out = ycbcr_suits(jpeg);
    jpeg_start_decompress(jpeg);
    if (!jpeg->raw_data_out)
        read_scanlines(jpeg, image);
    else if (!ycbcr_read(self->element, jpeg, image))
        return false;
    if (jpeg->out_color_space == JCS_CMYK)
        convert_inks(image, jpeg->saw_Adobe_marker);
    return decoded_orient(self->element, image, orientation);
}

static bool read_or_escape(decoder *self, const uint8_t *bytes, size_t size, decoded *image)
{
    if (setjmp(self->escape))
        return false;
    return read_pixels(self, bytes, size, image);
}

bool jpeg_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image)
{
    decoder self = {.element = element, .progress.progress_monitor = check_scans};
    self.jpeg.err = jpeg_std_error(&self.errors);
    self.errors.error_exit = fail;
    self.errors.emit_message = check_warning;
    image->form = STORED_LOSSY;
    bool done = read_or_escape(&self, bytes, size, image);
    jpeg_destroy_decompress(&self.jpeg);
    return done;
}
