"""Libraries for any plugin, built-in or not. Nothing here registers a component.

Each module and package directly under this one lists its public names in `__all__`.
"""
