sources += files(
  'csv.c',
  'header.c',
  'labels.c',
  'layout.c',
  'list.c',
  'number.c',
  'row.c',
  'strays.c',
  'table.c',
  'totals.c',
)
