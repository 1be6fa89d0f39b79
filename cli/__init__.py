"""The `stepfold` command."""
