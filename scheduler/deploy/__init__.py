"""Which workflows are deployed, and how that is changed."""
