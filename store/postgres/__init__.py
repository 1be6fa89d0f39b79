"""The store for many machines: a PostgreSQL database, with Procrastinate as its queue."""
