import itertools
import re
import threading

import pytest

from tests.scenarios.script import PATIENCE
from tests.support.model_server import Calls

CUE = "[team]"
_chats = itertools.count(-770_001, -1)


def _use(tool, **arguments):
    return Calls(("use_tool", {"name": tool, "arguments": arguments}))


class Crew:
    """`dig` reports, and then stays in its model call until it is released."""

    def __init__(self):
        self.digging, self.released = threading.Event(), threading.Event()

    def __call__(self, request):
        order, _, rest = request.last_user.rpartition(f"{CUE} ")[2].partition(" ")
        match order, request.results:
            case "start", []:
                return Calls(*(("spawn_agent", {"task": f"{CUE} {task}"}) for task in rest.split(", ")))
            case "dig", []:
                return _use("report_progress", text="two metres down")
            case "dig", _:
                self.digging.set()
                self.released.wait(PATIENCE)
                return "gold"
            case "long", _:
                return f"{rest}{'.' * 999_996}end"
        return "Joined: " + " | ".join(request.results)


@pytest.fixture
def crew(scene):
    crew = scene.model.script.guests[CUE] = Crew()
    yield crew
    crew.released.set()
    del scene.model.script.guests[CUE]


def tell(scene, chat, text):
    assert scene.telegram.update(text, chat=chat).post(scene.hydrant.url).status_code == 200


def heard(server, chat, text):
    return server.wait_for(text, chat=chat, timeout=PATIENCE)


def test_answers_of_a_megabyte_are_joined_and_each_can_be_had_whole(scene, crew):
    seen = scene.hydrant.say(f"{CUE} start " + ", ".join(f"long {n}" for n in range(5)), "team")["reply"]
    ids = re.findall(r'"task":"(\w+)"', seen)
    assert (len(ids), len(seen) < 61_000) == (5, True)
    for n, task in enumerate(ids):
        assert scene.hydrant.say(f"/tasks show {task}", "team")["reply"] == f"{n}{'.' * 999_996}end"


@pytest.mark.parametrize("upset", ["crash", "redeploy"])
def test_a_telegram_chat_stays_usable_and_gets_its_answer_through_an_upset(scene, crew, upset):
    chat, telegram = next(_chats), scene.telegram
    tell(scene, chat, f"{CUE} start dig")
    live = heard(telegram, chat, "two metres down")
    tell(scene, chat, "<<say Still here>>")
    heard(telegram, chat, "Still here")
    assert crew.digging.wait(PATIENCE)
    getattr(scene.hydrant, upset)()
    crew.released.set()
    heard(telegram, chat, "Joined: gold")
    assert heard(telegram, chat, "Tasks ended: 1 done").id == live.id
    texts = [message.text for message in telegram.messages if message.chat == chat]
    assert [sum(text.startswith(start) for text in texts) for start in ("Tasks", "Joined")] == [1, 1]
    assert [preview for (place, _), preview in telegram.standing.items() if place == chat] == []


def test_on_discord_a_button_cancels_a_task_and_its_message_says_so(scene, crew):
    discord, channel, url = scene.discord, 770_001, scene.hydrant.url
    discord.ask(f"{CUE} start dig", channel=channel).post(url)
    live = heard(discord, channel, "two metres down")
    discord.command("tasks", channel=channel).post(url)
    listed = heard(discord, channel, "general, main")
    [label] = listed.buttons
    discord.press(listed, label).post(url)
    heard(discord, channel, "Joined: The task was cancelled")
    assert heard(discord, channel, "Tasks ended: 1 cancelled").id == live.id
