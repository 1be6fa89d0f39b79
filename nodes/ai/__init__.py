"""Agents, chains, and the models, memories, parsers and tools that are attached to them."""

from . import chat, mcp, retrieval

_PREFIX = "@n8n/n8n-nodes-langchain."

NODE_AS_TOOL = "tools.any_node:NodeAsTool"
"""The class of every type whose name is that of another type with `Tool` added."""

_OWN: dict[str, list[str]] = {
    "agent": ["agent:Agent"],
    "agentTool": ["agent:AgentTool"],
    "chainLlm": ["chain:LlmChain"],
    "chainSummarization": ["summarization:SummarizationChain"],
    "guardrails": ["guardrails.node:GuardrailsNode"],
    "informationExtractor": ["extractor:InformationExtractor"],
    "lmChatAnthropic": ["models.anthropic_chat:AnthropicChat"],
    "lmChatAzureOpenAi": ["models.openai_family:AzureChat"],
    "lmChatDeepSeek": ["models.openai_family:DeepSeekChat"],
    "lmChatGoogleGemini": ["models.openai_family:GeminiChat"],
    "lmChatGroq": ["models.openai_family:GroqChat"],
    "lmChatMistralCloud": ["models.openai_family:MistralChat"],
    "lmChatOllama": ["models.openai_family:OllamaChat"],
    "lmChatOpenAi": ["models.openai_family:OpenAiChat"],
    "lmChatOpenRouter": ["models.openai_family:OpenRouterChat"],
    "lmChatXAiGrok": ["models.openai_family:GrokChat"],
    "lmOllama": ["models.openai_family:OllamaModel"],
    "memoryBufferWindow": ["memory:WindowMemory"],
    "memoryPostgresChat": ["postgres_memory:PostgresMemory"],
    "outputParserAutofixing": ["parsers:AutoFixingParser"],
    "outputParserItemList": ["parsers:ItemListParser"],
    "outputParserStructured": ["parsers:StructuredParser"],
    "sentimentAnalysis": ["sentiment:SentimentAnalysis"],
    "textClassifier": ["classifier:TextClassifier"],
    "toolCalculator": ["tools.calculator:Calculator"],
    "toolCode": ["tools.code:CodeTool"],
    "toolHttpRequest": ["tools.http_request:HttpRequestTool"],
    "toolThink": ["tools.think:Think"],
    "toolWorkflow": ["tools.workflow:WorkflowTool", "tools.workflow:EarlyWorkflowTool"],
}


def _within(package: str, types: dict[str, list[str]]) -> dict[str, list[str]]:
    """The types of a sub-package, which names its modules from where it is."""
    return {kind: [f"{package}.{name}" for name in names] for kind, names in types.items()}


_ALL = (
    _OWN
    | _within("chat", chat.TYPES)
    | _within("mcp", mcp.TYPES)
    | _within("retrieval", retrieval.TYPES)
)

TYPES: dict[str, list[str]] = {_PREFIX + kind: names for kind, names in _ALL.items()}
