"""Words that every layer shares: errors, problems, names, masking and actors."""
