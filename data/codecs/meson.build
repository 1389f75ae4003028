sources += files(
  'bmp.c',
  'codec.c',
  'gif.c',
  'jpeg.c',
  'orientation.c',
  'png.c',
  'ycbcr.c',
)
dependencies += [
  dependency('libjpeg'),
  dependency('libpng'),
  cc.find_library('gif', has_headers: 'gif_lib.h'),
]
