/* A TIFF file in memory, opened with libtiff, which is loaded for the first of them. */
#ifndef DATA_CODECS_TIFF_FILE_H
#define DATA_CODECS_TIFF_FILE_H

#include "core/base/library.h"
#include "data/codecs/codec.h"

#include <tiffio.h>

/* clang-format off */
#define TIFF_FUNCTIONS(X) \
    X(TIFFOpenOptionsAlloc) X(TIFFOpenOptionsFree) X(TIFFOpenOptionsSetErrorHandlerExtR) \
    X(TIFFOpenOptionsSetWarningHandlerExtR) X(TIFFOpenOptionsSetMaxSingleMemAlloc) X(TIFFClientOpenExt) \
    X(TIFFClose) X(TIFFGetFieldDefaulted) X(TIFFLastDirectory) X(TIFFReadDirectory) \
    X(TIFFSetDirectory) X(TIFFIsCODECConfigured) X(TIFFIsTiled) X(TIFFReadEncodedStrip) X(TIFFReadEncodedTile) \
    X(TIFFReadRGBAImageOriented)
/* clang-format on */

/* The most that is allocated at once for a strip or a tile: the largest image, in four channels of 16 bits.
 */
#define MOST_TIFF_BLOCK_BYTES (8 * MOST_PIXELS)

/* It must stay where it is while it is open. */
typedef struct tiff_file {
    TIFF_FUNCTIONS(LIBRARY_POINTER)
    TIFF *handle;
    mr_element *element;
    const uint8_t *bytes;
    uint64_t size, position;
    bool has_run_out;
    char fault[200]; /* the first that the library has reported since the file was opened */
} tiff_file;

/* Goes to the file's only image. Close it also after a failure. */
bool tiff_open(tiff_file *self, mr_element *element, const uint8_t *bytes, size_t size);
void tiff_close(tiff_file *self);

/* Fails unless a call of the library has succeeded, and has had no fault to report. */
bool tiff_check(tiff_file *self, bool has_succeeded);

/* A field of 16 bits, and one of 32; `fallback` if it is missing and the format has no default. */
int tiff_short(const tiff_file *self, uint32_t tag, uint16_t fallback);
int64_t tiff_long(const tiff_file *self, uint32_t tag, uint32_t fallback);

#endif
