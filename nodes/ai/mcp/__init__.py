"""The Model Context Protocol: using another server's tools, and offering a workflow's own."""
