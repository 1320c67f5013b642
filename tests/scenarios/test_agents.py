import io
import zipfile

from tests.scenarios.script import PATIENCE
from tests.support.guest_bot import guest_of


def test_an_agent_is_made_bound_given_a_bot_archived_and_deleted(scene):
    telegram, url, group = scene.telegram, scene.hydrant.url, -7601

    def tell(text, expected, **where):
        answer = telegram.deliver(telegram.update(text, **where), url)
        return telegram.wait_for(expected, timeout=PATIENCE), answer

    def press(sent, label, expected):
        telegram.deliver(telegram.press(sent, label), url)
        return telegram.wait_for(expected, timeout=PATIENCE)

    with guest_of(telegram, "scout") as guest:
        tell("/new_agent", "Step 1 of 4")
        tell("scout", "Step 2 of 4")
        models, _ = tell("You speak like a lighthouse keeper.", "Step 3 of 4")
        press(models, "The default", "Step 4 of 4")
        ready, answer = tell(f"Use this token: {guest.token}", "The agent scout is ready")
        assert answer["method"] == "deleteMessage"
        assert "@GuestBot" in ready.text

        tell("<<say Said to main>>", "Said to main", chat=group)
        tell("/agent scout", "scout answers here from now on", chat=group)
        tell("<<say Said to scout>>", "Said to scout", chat=group)
        [asked] = [request.raw for request in scene.model.requests if b"Said to scout" in request.raw]
        assert b"lighthouse keeper" in asked
        assert b"Said to main" not in asked
        assert not [request for request in scene.model.requests if guest.token.encode() in request.raw]

        warning, _ = tell("/delete_agent scout", "Deleting scout stops it")
        press(warning, "Archive first", "Keep the file scout.zip")
        sent = telegram.wait_until(
            lambda: next((m for m in telegram.messages if m.file and m.file.name == "scout.zip"), None),
            PATIENCE,
        )
        with zipfile.ZipFile(io.BytesIO(sent.file.data)) as archive:
            held = b"".join(map(archive.read, archive.namelist()))
        assert b"Said to scout" in held
        assert b"lighthouse keeper" in held
        assert guest.token.encode() not in held
        press(sent, "Delete", "The agent scout is deleted")
        assert guest.webhook is None
        assert guest.update("hello").post(url).status_code == 404

    tell("<<say Back with main>>", "Back with main", chat=group)
    assert any(b"Back with main" in r.raw and b"Said to main" in r.raw for r in scene.model.requests)
