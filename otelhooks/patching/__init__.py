"""Adds the missing events to stores and job managers. The only user of wrapt."""
