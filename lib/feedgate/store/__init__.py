"""Where all state lives: an S3 bucket or a folder, behind one small protocol."""
