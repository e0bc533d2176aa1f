"""The web page and the HTTP API, which parse requests, call the library and render results."""
