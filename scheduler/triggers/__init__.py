"""Keeps the deployed triggers working: schedules, connections and webhooks in other apps."""
