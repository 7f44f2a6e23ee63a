"""What must be true of an export, by itself and beside the last one that was accepted."""
