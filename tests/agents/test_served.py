import subprocess
import sys
import zipfile
from pathlib import Path

import httpx2

from tests.scenarios.script import Script
from tests.support.discord_server import DiscordServer
from tests.support.guest_bot import eventually, guest_of
from tests.support.model_server import KEY, ModelServer
from tests.support.polled_telegram import PolledTelegram
from tests.support.served import Served


def test_a_polling_server_follows_what_the_terminal_makes_and_deletes(tmp_path):
    with ModelServer(Script()) as model, PolledTelegram() as telegram, guest_of(telegram, "scout") as guest:
        config = {"models": {"main": model.config(api_key="env:MODEL_KEY")}}
        env, poll = {"MODEL_KEY": KEY}, ["--poll"]
        with Served(tmp_path / "home", config, chats=[telegram], env=env, arguments=poll) as served:

            def hydrant(*words, piped=""):
                program = Path(sys.executable).with_name("hydrant")
                done = subprocess.run(
                    [program, *words],
                    env=served.env,
                    input=piped,
                    capture_output=True,
                    text=True,
                    check=False,
                )
                return done.stdout + done.stderr

            made = hydrant("agents", "create", "scout", "--persona", "Curt.", "--bot", piped=guest.token)
            assert "@GuestBot" in made
            guest.push(guest.update("<<say Through its own bot>>"))
            guest.wait_for("Through its own bot")
            assert b"Curt." in model.requests[-1].raw

            assert "Changed" in hydrant("agents", "edit", "scout", "--persona", "Kind.", "--deny", "shell")
            shown = hydrant("agents", "show", "scout")
            assert all(part in shown for part in ("bot scout.bot", '"deny":["shell"]', "Kind."))
            assert hydrant("agents", "list") == "main: model main, bot tg\nscout: model main, bot scout.bot\n"

            # A button goes to the agent that made it, whichever answers by then.
            telegram.push(telegram.update("/agent scout"))
            telegram.wait_for("scout answers here")
            telegram.push(telegram.update("/new_agent"))
            question = telegram.wait_for("Step 1")
            telegram.push(telegram.update("/agent main"))
            telegram.wait_for("main answers here")
            telegram.push(telegram.press(question, "Cancel"), telegram.update("/stop"))
            telegram.wait_for("Any work of scout in this chat is stopped")
            eventually(lambda: "Cancelled" in hydrant("export", "scout:telegram:tg:1001"))

            bearer = {"Authorization": f"Bearer {hydrant('keys', 'create', 'k', '--agent', 'scout').strip()}"}
            url, body = f"{served.url}/v1/sessions/s/messages", {"text": "<<say By key>>", "wait": 25}
            assert httpx2.post(url, json=body, headers=bearer, timeout=60).is_success
            gone = hydrant("agents", "delete", "scout", "--archive", tmp_path / "scout.zip", "--yes")
            assert "The agent scout is deleted.\n" in gone
            assert httpx2.post(url, json=body, headers=bearer).status_code == 401
            with zipfile.ZipFile(tmp_path / "scout.zip") as archive:
                assert b"By key" in archive.read("scout/sessions/api~key~k~s/conversation.md")
            files = [path for path in served.home.rglob("*") if path.is_file()]
            assert not [path for path in files if guest.token.encode() in path.read_bytes()]


def test_a_discord_bot_is_pasted_in_telegram_and_runs_the_wizard_unseen(tmp_path):
    with ModelServer(Script()) as model, PolledTelegram() as telegram, DiscordServer("scout.bot") as discord:
        discord.token = f"M{'t' * 25}.abcdef.{'x' * 38}"
        # A new bot is looked for at the address of the others of its kind.
        config = {
            "models": {"main": model.config(api_key="env:MODEL_KEY")},
            "bots": {"other": discord.bots["scout.bot"] | {"token": "another-bots-token"}},
            "owners": [discord.owner],
        }
        with Served(tmp_path, config, chats=[telegram], env={"MODEL_KEY": KEY}) as served:
            for text in ("/new_agent scout", "Curt.", "skip", discord.token):
                telegram.deliver(telegram.update(text), served.url)
            assert telegram.deleted
            telegram.wait_for("The agent scout is ready")
            discord.ask("<<say In Discord>>").post(served.url)
            discord.wait_for("In Discord")
            assert b"Curt." in model.requests[-1].raw

            unseen = {"type": 5, "data": {"flags": 64}}
            assert discord.command("new_agent", "second").post(served.url).json() == unseen
            discord.press(discord.wait_for("Step 2"), "No persona").post(served.url)
            discord.wait_for("Step 3")
            discord.command("new_agent", "skip").post(served.url)
            assert discord.command("new_agent", discord.token).post(served.url).json() == unseen
            discord.wait_for("which the agent scout already has")
