"""One delivery, from its listing to its move."""
