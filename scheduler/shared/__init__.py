"""State that outlives a run: static data, variables, data tables and modules."""
