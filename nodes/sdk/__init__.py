"""What a node sees and is built from: its context, items, parameters and errors."""
