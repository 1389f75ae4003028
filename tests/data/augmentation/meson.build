suites += {'data/augmentation': {'programs': ['augmentation', 'mixing'], 'link_with': [samples]}}
