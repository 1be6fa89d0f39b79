"""What stepfold takes from n8n's AI package, and knows of it before it is installed."""

VENDORS = "@n8n/n8n-nodes-langchain"

VENDORS_VERSION = "2.41.1"
"""That of n8n 2.41.1."""

VENDOR_NODES = (
    "alibabaCloud", "anthropic", "googleGemini", "minimax", "moonshot", "ollama", "openAi",
)  # fmt: skip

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
