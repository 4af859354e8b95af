"""Rules on the Feeds and Files pages, and circuit breakers on the Overview."""
