"""Where a table enters: reading, checking, converting and encoding."""
