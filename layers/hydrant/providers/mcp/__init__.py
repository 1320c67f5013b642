"""MCP servers over HTTP, on the official SDK."""
