"""The Fargate cluster, its task definitions, and the relay that alone can reach a task."""

from collections.abc import Sequence

import msgspec
from aws_cdk import Aws
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from hydrant.backends.aws.sandboxes import CONTAINER, FargateSettings
from hydrant.backends.runner_link import PORT
from hydrant.domain.sessions import derived_id
from hydrant.ports.sandboxes import BARE
from infra.access import Access, Allow, arn, passing, role, waive
from infra.functions import Function, Layer
from infra.images import Images
from infra.logs import Logs
from infra.network import Network

_TASKS = "ecs-tasks.amazonaws.com"
_INTERFACES = (
    "ec2:CreateNetworkInterface ec2:DeleteNetworkInterface ec2:DescribeNetworkInterfaces "
    "ec2:DescribeSubnets ec2:AssignPrivateIpAddresses ec2:UnassignPrivateIpAddresses"
)


class Sandboxes(Construct):
    def __init__(self, scope: Construct, layer: Layer, own_images: Sequence[str] = ()) -> None:
        super().__init__(scope, "Sandboxes")
        network, images = Network(self, PORT), Images(self)
        cluster = ecs.CfnCluster(self, "Cluster")
        waive(cluster, "ECS4", "Container Insights is billed by the metric, and tasks last minutes.")
        self._logs = Logs(self)
        self._role = role(
            self, "Execution", iam.ServicePrincipal(_TASKS), self._logs.writing, *images.pulling
        )
        built = images.repository.repository_uri_for_tag
        sources = {
            BARE: ("Public", images.public),
            **{image: (image.title(), built(tag)) for image, tag in images.tags.items()},
            **{image: (f"Own{derived_id(image)[:8]}", image) for image in own_images},
        }
        settings = FargateSettings(
            cluster=cluster.ref,
            subnets=tuple(network.subnets),
            security_group=network.sandbox_group,
            tasks={image: self._task(name, source) for image, (name, source) in sources.items()},
            repository=images.repository.repository_name,
            tags=images.tags,
        )
        relay = self._relay(layer, network)
        environment = {
            "HYDRANT_SANDBOX": msgspec.json.encode(settings).decode(),
            "HYDRANT_RELAY_ARN": relay.arn,
        }
        ours = {"ArnEquals": {"ecs:cluster": cluster.attr_arn}}
        reaching = [
            Allow("lambda:InvokeFunction", [relay.arn]),
            Allow(
                "ecs:DescribeTasks ecs:StopTask",
                [arn("ecs", f"task/{cluster.ref}/*")],
                wildcard="ECS names the tasks, all in this stack's cluster.",
            ),
        ]
        starting = [
            Allow("ecs:RunTask", list(settings.tasks.values()), ours),
            passing(self._role, _TASKS),
            Allow("ecr:DescribeImages", [images.repository.repository_arn]),
        ]
        listing = Allow("ecs:ListTasks", ["*"], ours, "On Fargate it takes no resource, only the condition.")
        self.running = Access(environment, [*reaching, *starting])
        self.sweeping = Access(environment, [*reaching, listing])

    def _task(self, name: str, image: str) -> str:
        """Without a task role, which every process in the sandbox could use."""
        task = ecs.CfnTaskDefinition
        logging = {
            "awslogs-group": self._logs.log_group_name,
            "awslogs-region": Aws.REGION,
            "awslogs-stream-prefix": name.lower(),
        }
        container = task.ContainerDefinitionProperty(
            name=CONTAINER,
            image=image,
            working_directory="/workspace",
            log_configuration=task.LogConfigurationProperty(log_driver="awslogs", options=logging),
        )
        return task(
            self,
            name,
            requires_compatibilities=["FARGATE"],
            network_mode="awsvpc",
            # Each start overrides these.
            cpu="512",
            memory="2048",
            runtime_platform=task.RuntimePlatformProperty(
                cpu_architecture="ARM64", operating_system_family="LINUX"
            ),
            execution_role_arn=self._role.role_arn,
            container_definitions=[container],
        ).ref

    def _relay(self, layer: Layer, network: Network) -> Function:
        joining = Allow(_INTERFACES, ["*"], wildcard="Lambda requires these on every resource.")
        relay = Function(
            self, "relay", layer, [Access({}, [joining])], megabytes=256, seconds=15, in_ring_cycle=True
        )
        relay.resource.vpc_config = lambda_.CfnFunction.VpcConfigProperty(
            subnet_ids=network.subnets, security_group_ids=[network.relay_group]
        )
        return relay
