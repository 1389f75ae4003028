suites += {'data/records': {'programs': ['records'], 'link_with': [samples]}}
