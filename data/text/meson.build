sources += files(
  'chat.c',
  'expression.c',
  'packing.c',
  'python_strings.c',
  'subwords.c',
  'template.c',
  'text_model.c',
  'token_arrays.c',
)
