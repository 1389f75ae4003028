sources += files(
  'census.c',
  'legend.c',
  'mask_file.c',
  'source.c',
  'survey.c',
)
