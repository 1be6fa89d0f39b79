"""The store for one machine: a SQLite file, and a folder of locks beside it."""
