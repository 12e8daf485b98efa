"""The nashplane command."""
