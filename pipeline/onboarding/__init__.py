"""Looking at data that has no settings yet: `recmill init` and `recmill explore`."""
