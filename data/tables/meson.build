sources += files(
  'csv.c',
  'header.c',
  'ignored_rows.c',
  'labels.c',
  'layout.c',
  'list.c',
  'number.c',
  'row.c',
  'table.c',
  'totals.c',
)
