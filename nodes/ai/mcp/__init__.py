"""The Model Context Protocol: using another server's tools, and offering a workflow's own."""

TYPES: dict[str, list[str]] = {
    "mcpClientTool": ["client_tool:McpClientTool"],
    "mcpTrigger": ["trigger:McpTrigger"],
}
