"""What stepfold takes from n8n's second package, which `check` must know before it is installed.

The package's agents, chains, models, memories and stores are built on LangChain, and never run.
"""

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

VENDORS_LOAD = {
    "@google/genai": "1.19.0",
    "@n8n/json-schema-to-zod": "1.16.0",
    "zod-to-json-schema": "3.23.3",
}
"""Of its hundred dependencies, those that these nodes use and n8n's first package lacks."""

VENDORS_NEVER_USE = (
    # Only to message an OpenAI assistant, and to list models in the editor.
    *("@langchain/classic", "@n8n/ai-utilities", "openai"),
    # Only by Google's client, of whose package the Gemini node reads two constants.
    *("google-auth-library", "ws"),
)
