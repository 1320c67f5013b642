from tests.scenarios.script import PATIENCE
from tests.support import office


def test_a_document_that_was_sent_is_cited_later(scene):
    telegram, url = scene.telegram, scene.hydrant.url
    document = telegram.file(office.handbook(), file_name="handbook.docx")
    telegram.update(chat=-8871, document=document, caption="<<say Handbook received>>").post(url)
    telegram.wait_for("Handbook received", timeout=PATIENCE)
    telegram.update("/reset", chat=-8871).post(url)
    search = '<<call use_tool {"name": "search_documents", "arguments": {"query": "allowance in Oslo"}}>>'
    telegram.update(search, chat=-8871).post(url)
    assert "Oslo | 95" in telegram.wait_for('handbook.docx, section "Trains"', timeout=PATIENCE).text
