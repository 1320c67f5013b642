import shutil
import time

from hydrant.wiring.aws_config import KEEP_SECONDS
from tests.support.model_server import Calls, ModelServer
from tests.support.skills import write_skill


def script(request):
    if request.results:
        return f"Read: {request.results[0]}"
    if request.last_user.endswith("load it"):
        return Calls(("use_tool", {"name": "use_skill", "arguments": {"name": "tea"}}))
    return f"Hinted: {'tea' in request.last_user}"


def test_the_owners_skills_travel_with_a_push_and_cost_a_plain_turn_nothing(stack, telegram):
    def say(text, answer):
        stack.moto.forget()
        assert stack["telegram"].request(*telegram.update(text))[0] == 200
        stack.work()
        assert telegram.wait_for(answer)
        return [call.operation for call in stack.moto.calls].count("")  # as S3 names none

    def stored():
        bucket = stack.resources["HYDRANT_BUCKET"]
        return stack.moto.client("s3").list_objects_v2(Bucket=bucket, Prefix="skills/")["KeyCount"]

    write_skill(stack.folder, "broken", description="")
    with ModelServer(script) as model:
        stack.configure(models={"main": model.config()}, bots=telegram.bots, owners=[telegram.owner])
        stack.push(**telegram.env)
        plain = say("How do I brew this?", "Hinted: False")
        folder = write_skill(stack.folder, "tea", "Brew green leaves.", "Steep for two minutes.")
        output = stack.push(**telegram.env)
        assert "Pushed the skills tea\n" in output and "broken is left out" in output
        shutil.rmtree(folder)
        time.sleep(KEEP_SECONDS)
        assert say("How do I brew this?", "Hinted: True") <= plain
        say("load it", "Read: Steep for two minutes.")
        assert stored() == 1
        stack.push(**telegram.env)
    assert stored() == 0
