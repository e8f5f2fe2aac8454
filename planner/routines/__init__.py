"""From the past runs of a scheduled job to a routine: like calls, like results, and the guards between them."""
