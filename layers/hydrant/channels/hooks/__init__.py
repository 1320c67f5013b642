"""The webhook through which outside services set off a trigger."""
