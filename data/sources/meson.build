sources += files(
  'byte_file.c',
  'encoding.c',
  'files.c',
  'folder.c',
  'open.c',
  'program.c',
  'text_file.c',
  'tfrecord.c',
)
