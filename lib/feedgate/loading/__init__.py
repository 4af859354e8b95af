"""From a feed's clean files or a database table, through staging, to a final table."""
