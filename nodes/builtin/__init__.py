"""The node types that stepfold runs by itself, family by family."""
