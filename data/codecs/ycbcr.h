/* From a JPEG's usual planes, with one chroma sample for every 2x2 pixels, to RGB in one pass. */
#ifndef DATA_CODECS_YCBCR_H
#define DATA_CODECS_YCBCR_H

#include "data/codecs/codec.h"

struct jpeg_decompress_struct;

/* Whether the image has such planes, and this processor converts them faster than libjpeg-turbo does. */
bool ycbcr_suits(const struct jpeg_decompress_struct *jpeg);

/* Gives the library's very bytes. Decompression must have started, with raw_data_out. */
bool ycbcr_read(mr_element *element, struct jpeg_decompress_struct *jpeg, const decoded *image);

#endif
