suites += {'data/tables': {'programs': ['tables'], 'link_with': [samples]}}
