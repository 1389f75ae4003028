sources += files(
  'chunks.c',
  'columns.c',
  'hdf5.c',
  'idx.c',
  'npy.c',
)
