"""An isolated home directory for the real Hermes Agent, and a scripted model for it to call."""
