"""One reader for each wire format. They work on parsed JSON, and know no client."""
