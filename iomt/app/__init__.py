"""The paper's generator platform as a web page: its widgets, and the server that shows them."""
