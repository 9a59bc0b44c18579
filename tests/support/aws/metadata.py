"""The instance metadata service, version 2."""

import json
import secrets

_CREDENTIALS = "meta-data/iam/security-credentials"


class Metadata:
    def __init__(self, account):
        self._state, self._identities = account.state, account.identities
        self._tokens = {}
        self._sessions = {}

    def answer(self, instance_id, method, path, headers):
        headers = {name.lower(): value for name, value in headers.items()}
        instance = next((one for one in self._state.running() if one.id == instance_id), None)
        if instance is None:
            return 404, ""
        if path == "/latest/api/token":
            return self._issue_token(instance_id, method, headers)
        if self._tokens.get(headers.get("x-aws-ec2-metadata-token")) != instance_id:
            return 401, ""
        if method != "GET":
            return 405, ""
        text = self._entries(instance).get(path.removeprefix("/latest/").rstrip("/"))
        return (404, "") if text is None else (200, text)

    def _issue_token(self, instance_id, method, headers):
        seconds = headers.get("x-aws-ec2-metadata-token-ttl-seconds", "")
        if method != "PUT":
            return 405, ""
        if not (seconds.isdigit() and 1 <= int(seconds) <= 21600):
            return 400, ""
        token = secrets.token_urlsafe(40)
        self._tokens[token] = instance_id
        return 200, token

    def _entries(self, instance):
        entries = {
            "meta-data/instance-id": instance.id,
            "meta-data/instance-type": instance.instance_type,
            "meta-data/local-ipv4": instance.private_ip,
            "meta-data/public-ipv4": instance.public_ip,
            "meta-data/placement/region": instance.region_name,
            "meta-data/placement/availability-zone": instance.availability_zone,
            "meta-data/services/domain": "amazonaws.com",
            "meta-data/services/partition": "aws",
            "user-data": self._state.user_data(instance),
        }
        association = instance.ec2_backend.iam_instance_profile_associations.get(instance.id)
        for role in association.iam_instance_profile.roles if association else []:
            entries[_CREDENTIALS] = role.name
            entries[f"{_CREDENTIALS}/{role.name}"] = self._credentials(instance, role)
        return entries

    def _credentials(self, instance, role):
        if instance.id not in self._sessions:
            arn = f"arn:aws:ec2:{instance.region_name}:{instance.owner_id}:instance/{instance.id}"
            statements = [s for p in role.policies.values() for s in json.loads(p)["Statement"]]
            self._sessions[instance.id] = self._identities.add_session(
                role.name, instance.id, statements, {"ec2:SourceInstanceARN": arn}
            )
        session = self._sessions[instance.id]
        document = {
            "Code": "Success",
            "Type": "AWS-HMAC",
            "AccessKeyId": session.keys.access_key,
            "SecretAccessKey": session.keys.secret_key,
            "Token": session.token,
            "Expiration": "2100-01-01T00:00:00Z",
        }
        # AWS puts a space before each colon, which matters to a script that has no JSON parser.
        return json.dumps(document, indent=2, separators=(",", " : "))
