"""What a plugin author sees: records, protocols, base classes and options."""
