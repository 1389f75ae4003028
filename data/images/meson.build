sources += files(
  'bilinear.c',
  'color.c',
  'decode.c',
  'geometry.c',
  'lazy_image.c',
  'masks.c',
  'resample.c',
  'roles.c',
  'scale.c',
  'taps.c',
  'warp.c',
)
