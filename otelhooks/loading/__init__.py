"""Switching on the integrations, and the rules and plugins that the settings name."""
