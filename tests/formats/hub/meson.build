hub_cases = static_library('hub-cases', 'case.c', '../../devices/gpu_rig.c', dependencies: testing)
suites += {'formats/hub': {'programs': ['cases', 'fine_tuning', 'refusals', 'saving'], 'link_with': [hub_cases]}}
