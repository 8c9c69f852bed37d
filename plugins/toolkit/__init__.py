"""Libraries for any plugin, built-in or not. Nothing here registers a component.

Each module and package directly under this one lists its public names in `__all__`.
"""

INTERNAL = ("asking", "judging", "probe", "sessions", "text", "varying")
"""The libraries that only the built-in plugins and workflows share. A release may change them."""
