"""The state machine that starts a batch of sub-agents, a few at a time, and joins them."""

import json
from typing import Any

from aws_cdk import Aws
from aws_cdk import aws_iam as iam
from aws_cdk import aws_stepfunctions as states
from constructs import Construct

from infra.access import Access, Allow, role, waive
from infra.functions import Function

FINISHING = Access(
    {}, [Allow("states:SendTaskSuccess", ["*"], wildcard="It takes no resource: the token is the key.")]
)


class FanOut(Construct):
    def __init__(self, scope: Construct, steps: Function, at_once: int) -> None:
        super().__init__(scope, "Batches")
        trusted = iam.ServicePrincipal("states.amazonaws.com")
        machine = states.CfnStateMachine(
            self,
            "Machine",
            role_arn=role(self, "Role", trusted, Allow("lambda:InvokeFunction", [steps.arn])).role_arn,
            definition_string=json.dumps(_definition(steps.arn, at_once)),
        )
        waive(machine, "SF1", "Step Functions keeps each history for 90 days, and only references pass.")
        waive(machine, "SF2", "The journal traces each sub-agent, so X-Ray would add only cost.")
        self.running = Access(
            {"HYDRANT_FANOUT_ARN": machine.attr_arn},
            [
                Allow("states:StartExecution", [machine.attr_arn]),
                *FINISHING.rights,
            ],
        )


def _definition(function: str, at_once: int) -> dict[str, Any]:
    invoke = f"arn:{Aws.PARTITION}:states:::lambda:invoke"
    retry = {"ErrorEquals": ["States.ALL"], "IntervalSeconds": 2, "BackoffRate": 2, "MaxDelaySeconds": 300}
    start = {"step": "start", "batch.$": "$.batch", "index.$": "$.index", "token.$": "$$.Task.Token"}
    child = {
        "Type": "Task",
        "Resource": f"{invoke}.waitForTaskToken",
        "Parameters": {"FunctionName": function, "Payload": start},
        "TimeoutSecondsPath": "$.timeout",
        # A start that was throttled is tried again. A child that ran out of time is not.
        "Retry": [{"ErrorEquals": ["States.Timeout"], "MaxAttempts": 0}, retry | {"MaxAttempts": 6}],
        "Catch": [{"ErrorEquals": ["States.ALL"], "Next": "Over", "ResultPath": None}],
        "ResultPath": None,
        "Next": "Over",
    }
    return {
        "StartAt": "Children",
        "States": {
            "Children": {
                "Type": "Map",
                "ItemsPath": "$.children",
                "ItemSelector": {
                    "batch.$": "$.batch",
                    "timeout.$": "$.timeout",
                    "index.$": "$$.Map.Item.Value",
                },
                "MaxConcurrency": at_once,
                "ItemProcessor": {
                    "StartAt": "Child",
                    "States": {"Child": child, "Over": {"Type": "Succeed"}},
                },
                "ResultPath": None,
                "Next": "Join",
            },
            "Join": {
                "Type": "Task",
                "Resource": invoke,
                "Parameters": {"FunctionName": function, "Payload": {"step": "join", "batch.$": "$.batch"}},
                "Retry": [retry | {"MaxAttempts": 30}],
                "End": True,
            },
        },
    }
