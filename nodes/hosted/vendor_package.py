"""What stepfold takes from n8n's AI package, and knows of it before it is installed."""

VENDORS = "@n8n/n8n-nodes-langchain"

VENDORS_VERSION = "2.41.1"
"""That of n8n 2.41.1."""

_FOR_N8N_ITSELF = "only n8n's own editor and chat use it"
_IN_MEMORY = "it keeps its documents in n8n's memory. Use Simple Vector Store"

VENDORS_NEVER_RUN = {
    "chatHubVectorStorePGVector": _FOR_N8N_ITSELF,
    "chatHubVectorStorePinecone": _FOR_N8N_ITSELF,
    "chatHubVectorStoreQdrant": _FOR_N8N_ITSELF,
    "code": "it would run the workflow's own JavaScript outside the sandbox",
    "manualChatTrigger": _FOR_N8N_ITSELF,
    "mcpRegistryClientTool": "it needs n8n's registry of servers. Use MCP Client Tool",
    "microsoftAgent365Trigger": "it answers Microsoft 365 from within n8n's own server",
    "retrieverWorkflow": "a hosted node cannot call a workflow. Use Call n8n Workflow Tool",
    "toolExecutor": _FOR_N8N_ITSELF,
    "vectorStoreInMemoryInsert": _IN_MEMORY,
    "vectorStoreInMemoryLoad": _IN_MEMORY,
}
"""Each with the reason."""

VENDOR_CREDENTIALS = frozenset((
    "alibabaCloudApi", "anthropicApi", "azureAiSearchApi", "azureEntraCognitiveServicesOAuth2Api",
    "azureOpenAiApi", "braveSearchApi", "chatHubVectorStorePGVectorApi",
    "chatHubVectorStorePineconeApi", "chatHubVectorStoreQdrantApi", "chromaCloudApi",
    "chromaSelfHostedApi", "cohereApi", "daytonaApi", "deepSeekApi", "googlePalmApi", "groqApi",
    "huggingFaceApi", "lemonadeApi", "mcpOAuth2Api", "microsoftAgent365Api", "milvusApi",
    "minimaxApi", "mistralCloudApi", "moonshotApi", "motorheadApi", "nvidiaApi", "ollamaApi",
    "openRouterApi", "pineconeApi", "qdrantApi", "searXngApi", "serpApi", "vercelAiGatewayApi",
    "weaviateApi", "wolframAlphaApi", "xAiApi", "xataApi", "zepApi",
))  # fmt: skip

VENDORS_SHARE = (
    *("n8n-core", "n8n-nodes-base", "n8n-workflow", "zod", "axios", "undici"),
    *("@n8n/api-types", "@n8n/backend-network", "@n8n/client-oauth2", "@n8n/config"),
    *("@n8n/di", "@n8n/utils", "cheerio", "lodash", "mysql2", "oracledb", "pg", "redis"),
)
"""These come from n8n's first package. The host sets some of them up, so there must be one copy."""

VENDORS_NEVER_USE = (
    # Only by nodes that are native here, or that never run.
    *("@mozilla/readability", "jsdom", "@n8n/typescript-config"),
    *("@microsoft/agents-a365-observability", "@microsoft/agents-a365-runtime"),
    *("@microsoft/agents-a365-tooling", "@microsoft/agents-activity", "@microsoft/agents-hosting"),
    # It works only after its install script has run.
    "sqlite3",
)
