"""Job queues and schedulers."""
