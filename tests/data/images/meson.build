suites += {'data/images': {'programs': ['formats', 'images', 'masks', 'pillow', 'processors', 'segmentation'], 'link_with': [samples]}}
