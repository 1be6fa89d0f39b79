"""The part of n8n's public API that scripts and the n8n node use on executions and workflows."""
