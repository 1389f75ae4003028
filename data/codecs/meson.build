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

# Only the headers of these are needed here. Each library is loaded for the first image of its format.
tiff = dependency('libtiff-4', version: '>= 4.5', include_type: 'system')
webp = dependency('libwebpdemux', include_type: 'system')
parts += static_library(
  'loaded-codecs', 'tiff.c', 'tiff_file.c', 'webp.c',
  include_directories: private_includes,
  dependencies: [
    tiff.partial_dependency(compile_args: true, includes: true),
    webp.partial_dependency(compile_args: true, includes: true),
  ],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
