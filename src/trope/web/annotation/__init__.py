"""The Annotate and Study tabs: plain HTML forms, whose state is in the store and the browser."""
