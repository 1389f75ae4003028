sources += files(
  'catalog.c',
  'choice.c',
  'example.c',
  'extract.c',
  'records.c',
)
