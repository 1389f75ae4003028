suites += {'data/images': {'programs': ['images', 'masks'], 'link_with': [samples]}}
