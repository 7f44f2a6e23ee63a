"""From a file as people save it to columns of text, and from text to ids, numbers and times."""
