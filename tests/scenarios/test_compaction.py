"""`/compact`, as a person meets it."""

from tests.scenarios.script import PATIENCE

GROUP = -1004700
FOCUS = "the medlar harvest"


def test_a_chat_goes_on_from_a_summary(scene):
    telegram = scene.telegram

    def send(text, answer):
        telegram.update(text if text[0] == "/" else f"{text} @LoopbackBot", chat=GROUP).post(
            scene.hydrant.url
        )
        return telegram.wait_for(answer, chat=GROUP, timeout=PATIENCE)

    def writer(request):
        assert not request.tools
        return "They talked of orchards."

    def reader(request):
        text = " ".join(message.text for message in request.messages)
        return f"orchards {'orchards' in text}, rows {'row ' in text}, pears {'pears' in text}"

    scene.model.script.guests |= {FOCUS: writer, "what do you see": reader}
    send("<<say apples>> " + "row " * 900, "apples")
    send("<<say pears>>", "pears")
    send(f"/compact {FOCUS}", "A summary stands for 1 request.")
    send("what do you see", "orchards True, rows False, pears True")
    send("/status", "3 requests, 1 of them in a summary")
