"""A vault on another host: the two servers behind `brain serve`, and the read API's client."""
