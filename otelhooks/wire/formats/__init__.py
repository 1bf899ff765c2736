"""One module for each provider's JSON format. They work on parsed JSON, and know no client."""
