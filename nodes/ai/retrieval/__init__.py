"""Finding text by its meaning: loaders, splitters, embeddings and vector stores."""

TYPES: dict[str, list[str]] = {
    "chainRetrievalQa": ["answering:QuestionChain"],
    "documentDefaultDataLoader": ["loader:Loader"],
    "embeddingsGoogleGemini": ["embeddings:GeminiEmbeddings"],
    "embeddingsOllama": ["embeddings:OllamaEmbeddings"],
    "embeddingsOpenAi": ["embeddings:OpenAiEmbeddings"],
    "retrieverVectorStore": ["answering:Retriever"],
    "textSplitterCharacterTextSplitter": ["splitters:CharacterSplitter"],
    "textSplitterRecursiveCharacterTextSplitter": ["splitters:RecursiveSplitter"],
    "toolVectorStore": ["answering:QuestionTool"],
    "vectorStoreInMemory": ["simple:SimpleStore"],
    "vectorStorePGVector": ["pgvector:PgVectorStore"],
}
