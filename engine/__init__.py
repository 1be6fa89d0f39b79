"""The workflow graph, events, `fold` and `decide`. No I/O, clock or randomness."""
