"""A stored run: its folded state, its payloads and its checkpoints."""
