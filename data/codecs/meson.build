sources += files(
  'bmp.c',
  'codec.c',
  'gif.c',
  'jpeg.c',
  'png.c',
)
dependencies += [
  dependency('libjpeg'),
  dependency('libpng'),
  cc.find_library('gif', has_headers: 'gif_lib.h'),
]
