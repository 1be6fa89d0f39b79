"""What each node type does. A node sees only the context handed to it."""
