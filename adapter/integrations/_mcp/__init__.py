"""The parts of the MCP server. `adapter.integrations.mcp` and `mcp_http` check for the extra, and import these."""
