from tests.scenarios.script import PATIENCE

ROOM = -748


def test_a_chinese_note_is_found_among_more_than_one_row_holds(scene):
    telegram, hydrant = scene.telegram, scene.hydrant

    def stored():
        return sum(each.chat == ROOM and "Remembered as" in each.text for each in telegram.messages)

    diary = (f"周{day}天气很好我们出去散步了" * 130 for day in "一二三")
    for count, text in enumerate(("护照在书房第二个抽屉里", *diary), start=1):
        telegram.update(f'<<call remember {{"text": "{text}"}}>>', chat=ROOM).post(hydrant.url)
        telegram.wait_until(lambda count=count: stored() == count, PATIENCE)

    telegram.update('<<call recall {"query": "我的护照放在哪里"}>>', chat=ROOM).post(hydrant.url)
    assert "第二个抽屉" in telegram.wait_for("Memories:", timeout=PATIENCE, chat=ROOM).text
