"""One module for each third-party library, loaded only when that library is imported."""
