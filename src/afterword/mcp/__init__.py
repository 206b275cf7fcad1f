"""The MCP tools, and the server that offers them."""
