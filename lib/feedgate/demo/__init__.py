"""Sample deliveries, for a first look."""
