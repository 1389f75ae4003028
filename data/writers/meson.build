sources += files(
  'hdf5.c',
  'preview.c',
)
