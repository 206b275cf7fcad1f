"""Agents that work at the same time: presence, claims, handoffs, roles and outcomes."""
