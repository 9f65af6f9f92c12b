"""The routes, one module to a resource."""
