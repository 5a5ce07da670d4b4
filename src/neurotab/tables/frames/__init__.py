"""Any library's table, as columns of numbers, moments or text."""
