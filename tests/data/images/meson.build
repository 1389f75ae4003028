suites += {'data/images': {'programs': ['images', 'masks', 'pillow'], 'link_with': [samples]}}
