"""Named secrets, and finding them however they were encoded."""

import base64
import json
import re
import secrets
from urllib.parse import quote, quote_plus

_KEY_LINE = re.compile(r"PRIVATE KEY-----(?:\\*n|\s)+([\w+/]{64})")
_SHORTEST = 16


def forms_of(secret):
    plain = secret.encode()
    texts = (
        secret,
        plain.hex(),
        plain.hex().upper(),
        quote(secret, safe=""),
        quote(secret),
        quote_plus(secret),
        json.dumps(secret)[1:-1],
        json.dumps(secret)[1:-1].replace("/", r"\/"),
    )
    return {each.encode() for each in texts} | set(_base64_forms(plain))


def _base64_forms(plain):
    """At each alignment, the characters that do not depend on what surrounds the secret."""
    for skipped in range(3):
        whole_groups = plain[skipped:][: (len(plain) - skipped) // 3 * 3]
        yield base64.b64encode(whole_groups)
        yield base64.urlsafe_b64encode(whole_groups)


class Markers:
    def __init__(self):
        self._names = {}
        """By secret."""

    def __len__(self):
        return len(self._names)

    @property
    def names(self):
        return set(self._names.values())

    def new(self, name):
        """Letters and digits, which every input takes and no escaping alters."""
        return self.add(name, f"m{secrets.token_hex(12)}")

    def add(self, name, secret):
        assert len(secret) >= _SHORTEST, f"{name} could turn up by chance"
        self._names.setdefault(secret, name)
        return secret

    def add_private_keys(self, name, text):
        for line in _KEY_LINE.findall(text):
            self.add(name, line)

    def found_in(self, content):
        """By name, what precedes each secret that `content` holds."""
        content = content.encode() if isinstance(content, str) else content
        return {
            name: content[max(at - 200, 0) : at]
            for secret, name in self._names.items()
            for form in forms_of(secret)
            if (at := content.find(form)) >= 0
        }
