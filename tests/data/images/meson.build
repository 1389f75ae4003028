suites += {'data/images': {'programs': ['images', 'masks', 'pillow', 'processors'], 'link_with': [samples]}}
