sources += files(
  'byte_file.c',
  'encoding.c',
  'files.c',
  'folder.c',
  'program.c',
  'text_file.c',
  'tfrecord.c',
)
