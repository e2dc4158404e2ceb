"""How the app's code writes to a conversation: sending, streaming and the typing indicator."""
