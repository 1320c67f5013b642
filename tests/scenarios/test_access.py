import json

from tests.scenarios.script import PATIENCE
from tests.support.ministack import Recorded


def needs_approval(word):
    call = {"command": f"echo {word}-${{#ACCESS_TOKEN}}", "secrets": ["ACCESS_TOKEN"]}
    return f"<<call shell {json.dumps(call)}>>"


def test_a_stranger_is_paired_by_an_owner_who_claimed_the_bot(scene):
    telegram, hydrant = scene.telegram, scene.hydrant
    telegram.deliver(telegram.update(f"/claim {hydrant.run('access', 'claim').stdout}", user=71), hydrant.url)
    telegram.wait_for("You are an owner", chat=71, timeout=PATIENCE)
    offer = telegram.deliver(telegram.update("hello", user=72), hydrant.url)["text"]
    telegram.deliver(telegram.update(offer.splitlines()[-1], user=71), hydrant.url)
    telegram.wait_for("Added: telegram:72", chat=71, timeout=PATIENCE)
    link = telegram.deliver(telegram.update("/link", user=72), hydrant.url)["text"].split()[-1]
    scene.discord.command("link", link, user=73, channel=73).post(hydrant.url)
    scene.discord.wait_for("Linked: telegram:72, discord:73", timeout=PATIENCE)
    assert hydrant.run("access", "remove", "telegram:71", "telegram:72").returncode == 0
    assert scene.discord.ask("hello", user=73).post(hydrant.url).json()["type"] == 4


def test_a_call_is_approved_by_button_and_through_the_api(scene):
    telegram, discord, hydrant = scene.telegram, scene.discord, scene.hydrant
    discord.command("secret", "set ACCESS_TOKEN twelve-chars", channel=74).post(hydrant.url)
    discord.wait_for("Stored ACCESS_TOKEN", timeout=PATIENCE)

    telegram.update(needs_approval("pressed"), chat=-74).post(hydrant.url)
    discord.ask(needs_approval("pressed"), channel=74).post(hydrant.url)
    for chat, place, label, outcome in (
        (telegram, -74, "Once", "pressed-12"),
        (discord, 74, "Deny", "denied"),
    ):
        question = chat.wait_for("May I run", chat=place, timeout=PATIENCE)
        chat.press(question, label).post(hydrant.url)
        chat.wait_for(outcome, chat=place, timeout=PATIENCE)
        assert not question.buttons

    key = hydrant.run("keys", "create", "approver", "--person", telegram.owner).stdout.strip()
    pending = hydrant.send(needs_approval("posted"), "approved", wait=20, key=key).json()
    while "approval" not in pending:
        pending = hydrant.request("GET", pending["url"], params={"wait": 20}, key=key).json()
    path = f"/v1/approvals/{pending['approval']['id']}"
    assert hydrant.request("POST", path, json={"decision": "deny"}, key=key).status_code == 200
    assert "denied" in hydrant.with_key(key).outcome(hydrant.request("GET", pending["url"], key=key))["reply"]
    discord.command("secret", "remove ACCESS_TOKEN", channel=74).post(hydrant.url)
    discord.wait_for("Removed ACCESS_TOKEN", timeout=PATIENCE)


def test_no_http_function_can_write_the_roster_or_a_secret_of_the_configuration(deployed):
    stack = deployed.hydrant
    names = json.loads(stack.outputs["Resources"])
    row = {"TableName": names["HYDRANT_TABLE"], "Key": {"pk": {"S": "roster"}}}
    path = names["HYDRANT_SECRETS_PATH"]
    forbidden = [
        *(("dynamodb", f"{write}Item", row) for write in ("Put", "Update", "Delete")),
        ("ssm", "PutParameter", {"Name": f"{path}pushed.env.TG_TOKEN"}),
        ("ssm", "GetParameter", {"Name": f"{path}agent.main.TOKEN"}),
    ]
    for function in ("telegram", "discord", "api"):
        assert len(stack.refused([Recorded(function, *call) for call in forbidden])) == len(forbidden)
    assert stack.refused() == set()
