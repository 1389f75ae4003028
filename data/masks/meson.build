sources += files(
  'legend.c',
  'mask_file.c',
  'source.c',
  'survey.c',
)
