suites += {'data/images': {'programs': ['images'], 'link_with': [samples]}}
