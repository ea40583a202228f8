"""The plugins that ship with the package."""
