"""Nodes that a model may call. `tool.Tool` is what they provide, and `toolbox` calls them."""
