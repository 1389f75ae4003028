evaluation = static_library('evaluation', 'evaluation.c', '../../devices/reference.c', dependencies: testing)
suites += {
  'core/graph': {'programs': ['attention', 'compiler', 'gradients', 'operations', 'plan', 'scan', 'types'], 'link_with': [evaluation]},
}
