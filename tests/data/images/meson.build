suites += {'data/images': {'programs': ['images', 'masks', 'pillow', 'processors', 'segmentation'], 'link_with': [samples]}}
