"""Hosted nodes that have sub-nodes, or that are sub-nodes.

For each kind of connection, `nodes.ai` has one small interface, which is a sub-node's *role*.
Every use of a sub-node passes through that interface, so any node works with any other:

- `adapters.py` and `model.py` give a hosted sub-node its role. Each use is a job of its own, in
  which `js/ai/supply.js` calls a method of the LangChain object that the node supplies.
- `sub_nodes.py` serves a hosted node that has sub-nodes. `js/ai/attached.js` gives that node
  LangChain objects whose methods ask stepfold.
"""
