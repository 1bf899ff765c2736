"""An agent framework's runs and tools."""
