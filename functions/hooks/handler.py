"""Sets off a trigger, for a signed webhook or for an EventBridge rule."""

from hydrant.wiring.aws_hooks import HooksFunction

handler = HooksFunction()
