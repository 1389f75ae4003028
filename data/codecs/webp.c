/* WebP images and the first frame of animations, through libwebp, which is loaded for the first of them. */
#include "core/base/library.h"
#include "data/codecs/codec.h"

#include <string.h>
#include <webp/demux.h>

/* The library of containers brings that of pixels with it. */
#define LIBRARY "libwebpdemux.so.2"

/* clang-format off */
#define FUNCTIONS(X) \
    X(WebPDemuxInternal) X(WebPDemuxDelete) X(WebPDemuxGetI) X(WebPDemuxGetFrame) X(WebPDemuxGetChunk) \
    X(WebPDecodeRGBInto) X(WebPDecodeRGBAInto)
/* clang-format on */

typedef struct libwebp {
    FUNCTIONS(LIBRARY_POINTER)
} libwebp;

static bool load(mr_element *element, libwebp *api)
{
    const library_symbol symbols[] = {FUNCTIONS(LIBRARY_SYMBOL)};
    return library_load(element->error, NEVER_SKIPPED, LIBRARY, "WebP images need libwebp", symbols,
                        COUNT_OF(symbols));
}

/* A frame may cover only a part of the canvas, whose rest is transparent black. */
static bool read_first_frame(mr_element *element, const libwebp *api, const WebPDemuxer *file, decoded *image)
{
    WebPIterator frame;
    if (!api->WebPDemuxGetFrame(file, 1, &frame))
        return false;
    bool has_alpha = frame.has_alpha || api->WebPDemuxGetI(file, WEBP_FF_FORMAT_FLAGS) & ALPHA_FLAG;
    if (!decoded_allocate(element, image, api->WebPDemuxGetI(file, WEBP_FF_CANVAS_HEIGHT),
                          api->WebPDemuxGetI(file, WEBP_FF_CANVAS_WIDTH), has_alpha ? 4 : 3))
        return false;
    if (frame.fragment.size < 4 || memcmp(frame.fragment.bytes, "VP8L", 4) != 0)
        image->form = STORED_LOSSY;
    int64_t stride = image->width * image->channels;
    size_t size = (size_t)(image->height * stride);
    size_t start = (size_t)(frame.y_offset * stride + (int64_t)frame.x_offset * image->channels);
    if (frame.height != image->height || frame.width != image->width)
        memset(image->pixels, 0, size);
    return (has_alpha ? api->WebPDecodeRGBAInto : api->WebPDecodeRGBInto)(
        frame.fragment.bytes, frame.fragment.size, image->pixels + start, size - start, (int)stride);
}

/* Some programs keep the prefix that the data has in a JPEG file. */
static int orientation_of(const libwebp *api, const WebPDemuxer *file)
{
    static const char prefix[] = "Exif\0";
    WebPChunkIterator found;
    if (!api->WebPDemuxGetChunk(file, "EXIF", 1, &found))
        return 0;
    WebPData exif = found.chunk;
    size_t start =
        exif.size > sizeof prefix && !memcmp(exif.bytes, prefix, sizeof prefix) ? sizeof prefix : 0;
    return exif_orientation(exif.bytes + start, exif.size - start);
}

bool webp_decode(mr_element *element, const uint8_t *bytes, size_t size, decoded *image)
{
    enum {
        HEADER_BYTES = 8 /* "RIFF", and the size of the rest */
    };
    libwebp api;
    if (size < HEADER_BYTES || read_unsigned(bytes + 4, 4, false) > size - HEADER_BYTES)
        return codec_truncated(element, "WebP");
    if (!load(element, &api))
        return false;
    WebPDemuxer *file = api.WebPDemuxInternal(&(WebPData){bytes, size}, false, NULL, WEBP_DEMUX_ABI_VERSION);
    bool done = file && read_first_frame(element, &api, file, image) &&
                decoded_orient(element, image, orientation_of(&api, file));
    api.WebPDemuxDelete(file);
    return done ||
           FAIL(element->error, MR_BAD_DATA, "the WebP image is damaged; fetch it again or remove it");
}
