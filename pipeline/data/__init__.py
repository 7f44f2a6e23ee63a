"""Events: reading, checking, ordering, splitting, coding and sampling them."""
