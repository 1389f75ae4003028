sources += files(
  'csv.c',
  'header.c',
  'labels.c',
  'list.c',
  'number.c',
  'table.c',
)
