import json
import re
from urllib.parse import parse_qsl

import pytest

from adapters.aws import AwsCloud, stack_template
from adapters.aws.secrets import installation_url, stack_parameters
from entities.clouds.aws.secret import (
    AWSAssumeRoleParams,
    AWSAuthSecretKeys,
    AwsKeys,
    AWSSecretCredentials,
)

TRUSTED = "arn:aws:iam::123456789012:user/a+b"


def for_role(external_id):
    return AWSSecretCredentials(
        auth_mechanism="assume_role",
        assume_role_params=AWSAssumeRoleParams(
            aws_account_id="", role_arn="", external_id=external_id, cf_param_trusted_arn=TRUSTED
        ),
        cf_param_stack_name="my-stack",
        cf_param_role_name="stack-role",
        cf_param_instance_profile_name="role-nodes",
    )


FOR_ROLE = for_role("an=id")
FOR_USER = AWSSecretCredentials(
    auth_mechanism="secret_keys",
    auth_secret_keys=AWSAuthSecretKeys(cf_param_user_name="stack-user"),
    cf_param_stack_name="my-stack",
    cf_param_role_name="unused",
    cf_param_instance_profile_name="user-nodes",
)


@pytest.fixture(scope="module")
def template():
    from cfnlint.decode import cfn_yaml

    return cfn_yaml.loads(stack_template())


@pytest.fixture(scope="module")
def policy(template):
    return template["Resources"]["ManageClustersPolicy"]["Properties"]["PolicyDocument"]


def grants(policy):
    for statement in policy["Statement"]:
        actions = statement["Action"]
        for action in [actions] if isinstance(actions, str) else actions:
            yield action, statement


def create_stack(aws, name, secret):
    parameters = stack_parameters(secret)
    cloudformation = aws.client("cloudformation")
    cloudformation.create_stack(
        StackName=name,
        TemplateBody=stack_template(),
        Parameters=[{"ParameterKey": k, "ParameterValue": v} for k, v in parameters.items()],
        Capabilities=["CAPABILITY_NAMED_IAM"],
    )
    (stack,) = cloudformation.describe_stacks(StackName=name)["Stacks"]
    assert stack["StackStatus"] == "CREATE_COMPLETE"
    return {output["OutputKey"]: output["OutputValue"] for output in stack["Outputs"]}


def test_the_template_passes_cfn_lint():
    from cfnlint.api import lint

    assert lint(stack_template()) == []


@pytest.mark.slow
def test_the_stack_creates_a_role_that_trusts_the_broker_with_the_external_id(aws):
    outputs = create_stack(aws, "with-role", FOR_ROLE)
    iam = aws.client("iam")
    role = iam.get_role(RoleName="stack-role")["Role"]
    assert outputs == {"RoleArn": role["Arn"]}
    (trust,) = role["AssumeRolePolicyDocument"]["Statement"]
    assert trust["Principal"] == {"AWS": TRUSTED}
    assert trust["Condition"] == {"StringEquals": {"sts:ExternalId": "an=id"}}
    attached = iam.list_attached_role_policies(RoleName="stack-role")["AttachedPolicies"]
    names = {each["PolicyName"] for each in attached}
    assert names == {"with-role-manage-clusters", "with-role-keep-backups"}
    profile = iam.get_instance_profile(InstanceProfileName="role-nodes")["InstanceProfile"]
    (node_role,) = profile["Roles"]
    assert node_role["Arn"] != role["Arn"]


@pytest.mark.slow
async def test_the_stack_creates_a_user_bound_by_the_policy(aws):
    outputs = create_stack(aws, "with-user", FOR_USER)
    assert outputs == {"AccessKeySecretName": "with-user-access-key"}
    iam = aws.client("iam")
    assert len(iam.list_access_keys(UserName="stack-user")["AccessKeyMetadata"]) == 1
    # moto skips a stack's Secrets Manager secret, so the stack's own key cannot be read back.
    second = iam.create_access_key(UserName="stack-user")["AccessKey"]
    keys = AwsKeys(second["AccessKeyId"], second["SecretAccessKey"])
    assert (await AwsCloud(aws.url, None).check_access(keys)).identity == aws.arn("stack-user")
    assert aws.client("ec2", keys).describe_regions()["Regions"]
    with pytest.raises(Exception, match="AccessDenied"):
        aws.client("iam", keys).create_user(UserName="another")


def test_the_policy_cannot_widen_itself(policy):
    iam = {action: s for action, s in grants(policy) if action.startswith(("iam:", "sts:"))}
    assert set(iam) == {"iam:GetInstanceProfile", "iam:PassRole", "iam:CreateServiceLinkedRole"}
    assert iam["iam:PassRole"]["Resource"] == {"Fn::GetAtt": ["NodeRole", "Arn"]}
    for action, statement in grants(policy):
        assert "*" not in action
        has_no_resource = ":Describe" in action or action == "ecr:GetAuthorizationToken"
        assert has_no_resource or "Condition" in statement or statement["Resource"] != "*"
        if action in ("ec2:CreateTags", "elasticloadbalancing:AddTags"):
            assert statement["Condition"] == {
                "Null": {f"{action.split(':')[0]}:CreateAction": "false"}
            }


def test_the_policy_fits_iams_size_limit(policy):
    assert len(json.dumps(policy, separators=(",", ":"))) <= 6144


@pytest.mark.parametrize("secret", [FOR_ROLE, FOR_USER])
def test_the_link_fills_in_the_templates_parameters(template, secret):
    published = "https://bucket.s3.amazonaws.com/stack.yaml?versionId=a&b"
    page, _, query = installation_url(published, secret).partition("?")
    parameters = stack_parameters(secret)
    assert page.endswith("#/stacks/create/review")
    assert dict(parse_qsl(query)) == {
        "templateURL": published,
        "stackName": "my-stack",
        **{f"param_{name}": value for name, value in parameters.items()},
    }
    for name, declared in template["Parameters"].items():
        value = parameters.pop(name, declared.get("Default"))
        assert re.fullmatch(declared["AllowedPattern"], value)
    assert parameters == {}


def test_without_a_published_template_the_link_is_the_upload_page():
    assert installation_url(None, FOR_USER).endswith("#/stacks/create")


def test_a_role_without_an_external_id_has_no_stack():
    with pytest.raises(ValueError, match="external_id"):
        stack_parameters(for_role(""))
