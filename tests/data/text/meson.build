text_cases = static_library('text_cases', 'cases.c', dependencies: testing)
suites += {'data/text': {'programs': ['bucket', 'chat', 'subwords', 'words'], 'link_with': [text_cases, samples]}}
