tiny_language_model = static_library('tiny-language-model', 'tiny_model.c', '../../devices/gpu_rig.c', dependencies: testing)
suites += {
  'estimator/generation': {
    'programs': ['decoder', 'generate', 'sampling'],
    'link_with': tiny_language_model,
  },
}
