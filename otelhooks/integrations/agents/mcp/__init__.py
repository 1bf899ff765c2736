"""The Model Context Protocol: its SDK as a client and as a server, and the fastmcp package."""

from otelhooks.integrations.agents.mcp import clients, servers
from otelhooks.kit import Integration

INTEGRATION = Integration(
    "mcp", ["mcp"], [*clients.SEAMS, *servers.SEAMS], versions={"mcp": ">=1.30,<2.4"}
)
