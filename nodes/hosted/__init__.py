"""n8n's own integration nodes, which the operator installs, run in Node.js child processes."""
