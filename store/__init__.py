"""Where logs, payloads, timers and leases are kept. All SQL is here."""
