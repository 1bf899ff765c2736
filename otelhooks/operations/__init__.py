"""An agent's runs, model requests and tool calls, each with hooks at both ends and one span."""
