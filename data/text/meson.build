sources += files(
  'chat.c',
  'marked_tokens.c',
  'packing.c',
  'subwords.c',
  'text_model.c',
  'token_arrays.c',
  'jinja/expression.c',
  'jinja/parse.c',
  'jinja/render.c',
)
