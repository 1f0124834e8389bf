"""The tasks that each stage would have under other settings, and what they would cost."""
