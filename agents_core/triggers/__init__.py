"""What a host calls when an activity arrives, an orchestration wakes, or the sweep is due."""
