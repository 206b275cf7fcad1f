"""Persistent memory for coding agents. These modules are internal: script the CLI or MCP."""

__version__ = "0.1.0"
