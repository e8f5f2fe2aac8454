def validate_mcp_server_entry(name, entry):
    return []
