"""The child processes that do jobs for nodes: V8 for JavaScript, and Node.js for hosted nodes."""
