"""Agents, chains, and the models, memories, parsers and tools that are attached to them."""

PREFIX = "@n8n/n8n-nodes-langchain."

NODE_AS_TOOL = "tools.any_node:NodeAsTool"
"""The class of every type whose name is that of another type with `Tool` added."""
REVIEW = "tools.review:Review"
"""That of every such type with `HitlTool` added."""

_CLASSES = {
    "agent": ["agent:Agent"],
    "agentTool": ["agent:AgentTool"],
    "chainLlm": ["chain:LlmChain"],
    "chainRetrievalQa": ["retrieval.answering:QuestionChain"],
    "chainSummarization": ["summarization:SummarizationChain"],
    "chat": ["chat.node:Chat"],
    "chatTrigger": ["chat.trigger:ChatTrigger"],
    "documentDefaultDataLoader": ["retrieval.loader:Loader"],
    "embeddingsGoogleGemini": ["retrieval.embeddings:GeminiEmbeddings"],
    "embeddingsOllama": ["retrieval.embeddings:OllamaEmbeddings"],
    "embeddingsOpenAi": ["retrieval.embeddings:OpenAiEmbeddings"],
    "guardrails": ["guardrails.node:GuardrailsNode"],
    "informationExtractor": ["extractor:InformationExtractor"],
    "lmChatAnthropic": ["models.anthropic_chat:AnthropicChat"],
    "lmChatAzureOpenAi": ["models.openai_family:AzureChat"],
    "lmChatDeepSeek": ["models.openai_family:DeepSeekChat"],
    "lmChatGoogleGemini": ["models.gemini_chat:GeminiChat"],
    "lmChatGroq": ["models.openai_family:GroqChat"],
    "lmChatMistralCloud": ["models.openai_family:MistralChat"],
    "lmChatOllama": ["models.ollama_chat:OllamaChat"],
    "lmChatOpenAi": ["models.openai_chat:OpenAiChat"],
    "lmChatOpenRouter": ["models.openai_family:OpenRouterChat"],
    "lmChatXAiGrok": ["models.openai_family:GrokChat"],
    "lmOllama": ["models.ollama_chat:OllamaModel"],
    "mcpClientTool": ["mcp.client_tool:McpClientTool"],
    "mcpTrigger": ["mcp.trigger:McpTrigger"],
    "memoryBufferWindow": ["memory:WindowMemory"],
    "memoryPostgresChat": ["postgres_memory:PostgresMemory"],
    "outputParserAutofixing": ["parsers:AutoFixingParser"],
    "outputParserItemList": ["parsers:ItemListParser"],
    "outputParserStructured": ["parsers:StructuredParser"],
    "retrieverVectorStore": ["retrieval.answering:StoreRetriever"],
    "sentimentAnalysis": ["sentiment:SentimentAnalysis"],
    "textClassifier": ["classifier:TextClassifier"],
    "textSplitterCharacterTextSplitter": ["retrieval.splitters:CharacterSplitter"],
    "textSplitterRecursiveCharacterTextSplitter": ["retrieval.splitters:RecursiveSplitter"],
    "toolCalculator": ["tools.calculator:Calculator"],
    "toolCode": ["tools.code:CodeTool"],
    "toolHttpRequest": ["tools.http_request:HttpRequestTool"],
    "toolThink": ["tools.think:Think"],
    "toolVectorStore": ["retrieval.answering:QuestionTool"],
    "toolWorkflow": ["tools.workflow:WorkflowTool", "tools.workflow:EarlyWorkflowTool"],
    "vectorStoreInMemory": ["retrieval.simple:SimpleStore"],
    "vectorStorePGVector": ["retrieval.pgvector:PgVectorStore"],
}

TYPES: dict[str, list[str]] = {PREFIX + kind: names for kind, names in _CLASSES.items()}
