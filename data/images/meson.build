sources += files(
  'bilinear.c',
  'color.c',
  'decode.c',
  'geometry.c',
  'masks.c',
  'picture.c',
  'resample.c',
  'roles.c',
  'scale.c',
  'taps.c',
  'warp.c',
)
