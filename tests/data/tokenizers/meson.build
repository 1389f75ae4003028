tokenizer_cases = static_library('tokenizer-cases', 'cases.c', dependencies: testing)
suites += {'data/tokenizers': {'programs': ['damage', 'properties', 'reference'], 'link_with': [tokenizer_cases]}}
