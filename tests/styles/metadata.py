"""What a class hook must declare."""

METADATA = {
    "label": "test",
    "name": "Test",
    "description": "For tests",
    "version": "1.2",
    "compatible_framework_version": ">=0.1",
    "authors": ["otelhooks"],
}
