"""The steps of a study: each reads the store, calls the library and writes the store."""
