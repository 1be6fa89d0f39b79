"""Nodes that run the user's own code."""

TYPES: dict[str, list[str]] = {
    "n8n-nodes-base.aiTransform": ["code:AiTransform"],
    "n8n-nodes-base.code": ["code:Code"],
    "n8n-nodes-base.executeCommand": ["execute_command:ExecuteCommand"],
    "n8n-nodes-base.function": ["function:Function"],
    "n8n-nodes-base.functionItem": ["function:FunctionItem"],
}
