"""Messages owed to the outside, kept until they are delivered."""
