"""The page behind `adapter chat --web`."""
