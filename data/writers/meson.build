sources += files(
  'hdf5.c',
  'mask_png.c',
  'place.c',
  'preview.c',
)
