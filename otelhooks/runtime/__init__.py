"""Starting and stopping, every change to the process, and every private name of the SDK."""
