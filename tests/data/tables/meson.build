suites += {'data/tables': {'programs': ['columns', 'fields', 'series', 'tables'], 'link_with': [samples]}}
