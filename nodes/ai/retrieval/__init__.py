"""Finding text by its meaning: loaders, splitters, embeddings and vector stores."""

TYPES: dict[str, list[str]] = {
    "documentDefaultDataLoader": ["loader:Loader"],
    "embeddingsGoogleGemini": ["embeddings:GeminiEmbeddings"],
    "embeddingsOllama": ["embeddings:OllamaEmbeddings"],
    "embeddingsOpenAi": ["embeddings:OpenAiEmbeddings"],
    "textSplitterCharacterTextSplitter": ["splitters:CharacterSplitter"],
    "textSplitterRecursiveCharacterTextSplitter": ["splitters:RecursiveSplitter"],
    "vectorStoreInMemory": ["simple:SimpleStore"],
    "vectorStorePGVector": ["pgvector:PgVectorStore"],
}
