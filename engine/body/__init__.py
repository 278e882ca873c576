"""From a pose to the joints of one person."""
