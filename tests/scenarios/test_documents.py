import io
import json

import pptx

from tests.scenarios.script import PATIENCE
from tests.support.documents import SALES

DECK = "python3 /workspace/.skills/pptx/scripts/deck.py"


def test_a_csv_from_a_phone_comes_back_as_a_deck(scene):
    telegram, chat = scene.telegram, -8861
    steps = [
        ("use_skill", {"name": "pptx"}),
        ("shell", {"command": f"{DECK} from-csv uploads/sales.csv sales.pptx --values Revenue"}),
        ("shell", {"command": f"{DECK} check sales.pptx preview"}),
        ("send_file", {"path": "sales.pptx", "caption": "Your deck"}),
    ]
    document = telegram.file(SALES.encode("utf-8-sig"), file_name="sales.csv")

    order = f"Turn this CSV into a deck <<steps {json.dumps(steps)}>>"
    telegram.update(chat=chat, document=document, caption=order).post(scene.hydrant.url)

    telegram.wait_for("Sent sales.pptx", chat=chat, timeout=PATIENCE)
    asked = [each for each in scene.model.requests if "Turn this CSV into a deck" in each.last_user]
    assert 'use_skill(name="pptx")' in asked[0].last_user
    assert "No layout faults found.\nRendered 6 of 6 pages" in asked[-1].results[2]
    deck = pptx.Presentation(io.BytesIO(telegram.wait_for("Your deck", chat=chat).file.data))
    plot = deck.slides[4].shapes[-1].chart.plots[0]
    assert list(plot.categories) == ["North", "South", "Zürich"]
    assert plot.series[0].values == (49050, 44292, 39534)
