"""Every job over HTTP, the web page, and the MCP server."""
