"""The HTTP side: one module for each resource, over logic that knows no HTTP."""
