sources += files(
  'bilinear.c',
  'color.c',
  'decode.c',
  'geometry.c',
  'picture.c',
  'preview.c',
  'resample.c',
  'scale.c',
  'taps.c',
  'warp.c',
)
