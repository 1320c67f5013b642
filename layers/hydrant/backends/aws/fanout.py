"""Fan-out as an execution of the Step Functions state machine, named after its batch."""

import json

from hydrant.backends.aws.clients import Clients


class StepFunctionsFanOut:
    def __init__(self, clients: Clients, machine_arn: str) -> None:
        self._clients = clients
        self._machine = machine_arn

    async def start(self, batch: str, children: int, timeout: int) -> None:
        await self._clients.call(
            "stepfunctions",
            "start_execution",
            stateMachineArn=self._machine,
            name=batch,
            input=json.dumps({"batch": batch, "children": list(range(children)), "timeout": timeout}),
            tolerate=["ExecutionAlreadyExists"],
        )

    async def finish(self, token: str) -> None:
        await release(self._clients, token)


async def release(clients: Clients, token: str) -> None:
    """It needs no machine's name, which the function that the machine invokes cannot be given."""
    await clients.call(
        "stepfunctions",
        "send_task_success",
        taskToken=token,
        output="{}",
        tolerate=["TaskTimedOut", "TaskDoesNotExist", "InvalidToken"],
    )
