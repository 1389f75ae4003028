text_cases = static_library('text_cases', 'cases.c', dependencies: testing)
suites += {'data/text': {'programs': ['chat', 'subwords'], 'link_with': [text_cases, samples]}}
