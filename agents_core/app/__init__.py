"""What an agent declares: its application, routes, actions, contexts and state."""
