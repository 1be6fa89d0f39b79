"""stepfold for Python programs. Its public names are those of `stepfold` itself."""
