"""Nodes that set, route, join, repeat and pause."""

TYPES: dict[str, list[str]] = {
    "n8n-nodes-base.noOp": ["no_op:NoOp"],
    "n8n-nodes-base.splitInBatches": ["loop:LoopOverItems"],
    "n8n-nodes-base.stopAndError": ["stop_and_error:StopAndError"],
    "n8n-nodes-base.wait": ["wait:Wait"],
}
