sources += files(
  'byte_file.c',
  'class_names.c',
  'encoding.c',
  'files.c',
  'folder.c',
  'lines.c',
  'program.c',
  'text_file.c',
  'tfrecord.c',
)
