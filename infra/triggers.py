"""An EventBridge rule for each trigger that has a pattern."""

import json
from collections.abc import Mapping

from aws_cdk import aws_events as events
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from hydrant.config.triggers import Trigger
from hydrant.domain.sessions import derived_id
from infra.functions import Function


class Rules(Construct):
    def __init__(self, scope: Construct, triggers: Mapping[str, Trigger], hooks: Function) -> None:
        super().__init__(scope, "Triggers")
        for name, trigger in triggers.items():
            if trigger.pattern:
                # By a digest, as names that differ only in punctuation would get one logical id.
                _rule(Construct(self, derived_id(name)[:12]), name, trigger, hooks)


def _rule(scope: Construct, name: str, trigger: Trigger, hooks: Function) -> None:
    template = f'{{"trigger": {json.dumps(name)}, "event": <aws.events.event.json>}}'
    target = events.CfnRule.TargetProperty(
        id="Hooks",
        arn=hooks.arn,
        input_transformer=events.CfnRule.InputTransformerProperty(input_template=template),
    )
    rule = events.CfnRule(
        scope,
        "Rule",
        description=f"The trigger {name}",
        event_bus_name=trigger.bus,
        event_pattern=json.loads(trigger.pattern),
        targets=[target],
    )
    lambda_.CfnPermission(
        scope,
        "Permission",
        action="lambda:InvokeFunction",
        function_name=hooks.arn,
        principal="events.amazonaws.com",
        source_arn=rule.attr_arn,
    )
