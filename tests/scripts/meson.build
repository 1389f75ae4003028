test('includes', python, args: ['-B', files('test_includes.py')], suite: 'scripts')
