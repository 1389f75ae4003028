sources += files(
  'build.c',
  'facts.c',
  'head.c',
  'image_input.c',
  'json_file.c',
  'load.c',
  'peft.c',
  'places.c',
  'read_weights.c',
  'record.c',
  'safetensors.c',
  'save.c',
  'sentence_modules.c',
  'task.c',
  'text_input.c',
  'write_weights.c',
)
sources += files(run_command(list_sources, files('architectures/registry.c'), 'architectures', check: true).stdout().split())
subdir('download')
