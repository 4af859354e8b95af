"""What `feedgate up` does: start the product's processes, keep them running, and stop them."""
