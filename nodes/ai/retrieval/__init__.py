"""Finding text by its meaning: loaders, splitters, embeddings and vector stores."""
