"""HTTP: webhooks, forms, callbacks, the API and the inspector."""
