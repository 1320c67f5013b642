"""A scripted model for the guarded loop. Each role says its lines in order, and then repeats the last."""

import json
import re
from collections import defaultdict

GUARDED = {"agents": {"main": {"loop": "guarded"}}}
CHAT = {"mode": "chat"}


def plan(*steps):
    """Each step is a text, or a text and its tool."""
    steps = [step if isinstance(step, str) else {"step": step[0], "tool": step[1]} for step in steps]
    return {"mode": "plan", "goal": "the goal", "steps": steps}


def call(tool, **arguments):
    return {"tool": tool, "arguments": arguments}


def verdict(word, **more):
    return {"verdict": word, **more}


def role_of(request):
    if found := re.match(r"You are the (\w+) of", request.system):
        return found[1]
    return "voice" if "Write the reply to the request" in request.system else "plain"


class Roles:
    def __init__(self, **lines):
        self.lines = {"voice": ["All done."], "plain": ["A summary."], **lines}
        self.shown = defaultdict(list)

    def __call__(self, request):
        role = role_of(request)
        assert role == "plain" or (not request.tools and len(request.messages) == 1)
        self.shown[role].append(request.messages[-1])
        lines = self.lines[role]
        line = lines[min(len(self.shown[role]), len(lines)) - 1]
        line = line(request) if callable(line) else line
        return json.dumps(line) if isinstance(line, dict) else line

    def prompt(self, role, at=-1):
        return self.shown[role][at].text
