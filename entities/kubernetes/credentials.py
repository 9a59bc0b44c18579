"""Tells whether a key or a text that somebody wrote into a cluster suggests a credential.

Every pattern takes linear time: a repeat is bounded, or is possessive and can start only once in
each run of the characters that it takes.
"""

import re
from functools import lru_cache

_LONGEST_KEY = 317
"""Kubernetes' limit for an annotation's key. Of a longer one, the end is what names the value."""
_WORDS = re.compile(r"[A-Z]++(?![a-z])|[A-Z]+(?=[A-Z][a-z])|[A-Z]?[a-z]++")
_PASSWORD = re.compile(r"passw(?:or)?d|passphrase|passcode")
_CREDENTIAL = re.compile(
    r"secret(?!ar)|token(?!i[sz])|credential|kubeconfig|conn(?:ection)?str"
    r"|(?:api|app|access|account|auth|private|licen[cs]e|master|encryption|signing)key"
    r"|snmpcommunity"
)
_CREDENTIAL_WORDS = frozenset(("creds", "dsn", "psk", "pw", "pwd", "sas"))
_CREDENTIAL_LAST_WORDS = frozenset(
    "auth authorization bearer cookie jwt otp pass pat pin pw salt sig signature webhook".split()  # noqa: SIM905
)
# A word such as `dbpass` or `sshkey`, which no capital or hyphen divides.
_JOINED = re.compile(r"(.*?)(pass|pw|keys?)")
_OTHER_WORDS = frozenset(
    "bypass compass donkey hockey hotkey jockey monkey multipass turkey turnkey valkey".split()  # noqa: SIM905
)
# `key-data` and `auth-header` hold what the word before names. `b` is what is left of `b64`.
_FORM_WORDS = frozenset(("b", "base", "data", "header", "pem", "string"))
# `secretName` and `token-ttl` say something about a credential, and do not hold one.
_DESCRIBING_WORDS = frozenset(
    """
    arn audience class dir enabled endpoint expiration expiry file id ids issuer length method mode
    name names namespace path policy provider ref role seconds timeout ttl type uri url version
    """.split()  # noqa: SIM905
)
# Vault's AppRole logs in with the first, and whoever has the second can post to it.
_MISLEADING_ENDS = frozenset((("secret", "id"), ("webhook", "url")))
_ORDINARY_KEYS = frozenset(
    """
    cache group hash idempotency issue kms label lookup object partition primary project pub public
    routing selector shard sort tag taint topology
    """.split()  # noqa: SIM905
)
"""What may come before `key` without making it a credential."""
_SWITCHES = frozenset(
    ("", "true", "false", "yes", "no", "on", "off", "enabled", "disabled", "none", "{}", "[]")
) | {"runtime/default", "unconfined"}  # AppArmor's, whose keys end in a container's name.

_TOO_PLAIN = re.compile(r"[\w./-]{0,19}")
_JSON = re.compile(r"""\{\s*+\\?["']|\[\s*+(?:\{|\\?")|%7B%22""")
_YAML_LINE = re.compile(r"""^[ \t]*+(?:- |---|[\w./"'-]++:(?:\s|$))""", re.MULTILINE)
_ASSIGNMENT = re.compile(
    r"""
    (?<![\w.-])(?P<key>[\w.-]++)["']?
    (?: [ \t]*+=[ \t]*+ | (?P<colon>:[ \t]*+) | (?P<space>[ \t]++) | > )
    (?=["']?(?P<value>[^\s"'][^\s,;&"']{0,15}))
    """,
    re.VERBOSE,
)
_PROSE = re.compile(r'[A-Za-z]{1,20} ["a-z]')
_LABELLED = re.compile(r"(?<![:/])[\w.-]*?(?:token|secret|pwd|pass|key):(?!/)", re.IGNORECASE)
_LOGIN = re.compile(
    r"""
      ://(?!git@)[^\s/@]++@                          # A URL with a password, or a token as its user
    | ://[^\s/@:]*+:(?!\d++[/?])[^\s@]{1,128}+@      # The same, with a slash in the password
    | (?<![\w.:/-])[\w.-]++:[^\s@/]{1,128}+@[\w.-]++:\d++(?!\w)    # The same, without a scheme
    | @tcp\( | :thin:[^\s@]{1,128}+@                 # Go's MySQL driver, and Oracle's JDBC driver
    | user(?:name)?=[^\s,%=]++%(?![0-9A-F]{2})       # mount.cifs
    | [ ](?:-u|--user)[ =][^\s:=]++:                 # curl
    | (?:mysql|mysqldump|mariadb)[ ][^\n;|&]{0,128}?(?<=[ ])-p\S
    | sshpass[ ]-p | redis-cli[ ][^\n;|&]{0,128}?(?<=[ ])-a[ ]
    | Authorization(?::[ ]|[ ]")[A-Z] | _header[ ]Authorization[ ]
    | [Bb]earer[ ](?![a-z]++[.,]?(?:\s|$))[\w.~+/-]{8}
    | Basic[ ][A-Za-z][a-z]*+[A-Z0-9][A-Za-z0-9+/=]{5}
    | PRIVATE[ ]KEY
    | \$(?:2[aby]|apr1|argon2id?|[56])\$             # Password hashes
    | hooks\.slack\.com/ | /api/webhooks/ | webhook\.office\.com/
    """,
    re.VERBOSE,
)
_ISSUED_TOKEN = re.compile(
    r"""
    (?<![\w-])(?:
      (?:AKIA|ASIA)[A-Z0-9]{16}
    | (?:gh[opsur]_|github_pat_|glpat-|xox[abeprs]-|[rs]k_(?:live|test)_|hv[bs]\.|AIza|ya29\.|fg_)
      [\w-]{16}
    | (?:AGE-SECRET-KEY-|glsa_|tskey-|SG\.)[\w-]{16}
    | (?:sk-|npm_|hf_|dop_v1_|dckr_pat_)(?:[a-z]{1,8}-){0,2}[A-Za-z0-9]{20}
    | (?:eyJ|H4sI|LS0t|YXBpVmVyc2lvb)[\w+/-]{12}     # Base64 of JSON (so a JWT), gzip, PEM or YAML
    | K10[0-9a-f]{64}::                              # k3s
    )
    """,
    re.VERBOSE,
)
_BASE64_RUN = re.compile(r"[A-Za-z0-9+/_-]{32,}+")
_ONE_CLASS = re.compile(r"[A-Z]++|[a-z]++|[0-9]++")


def is_sensitive(key: str, value: str) -> bool:
    if suggests_credential(key) and value.lower() not in _SWITCHES:
        return True
    return is_sensitive_text(value)


def is_sensitive_text(text: str) -> bool:
    """Whether it holds a credential by its looks, or a document, in which anything could be one."""
    if _TOO_PLAIN.fullmatch(text):
        return False
    return bool(
        _embeds_document(text.strip())
        or _LOGIN.search(text)
        or _ISSUED_TOKEN.search(text)
        or any(map(_assigns_credential, _ASSIGNMENT.finditer(text)))
        or any(map(_looks_random, _BASE64_RUN.findall(text)))
    )


def suggests_credential(key: str) -> bool:
    return _suggests_credential(key[-_LONGEST_KEY:])


@lru_cache(maxsize=4096)
def _suggests_credential(key: str) -> bool:
    # A prefix names a tool, such as `external-secrets.io`, and seldom the value.
    prefix, _, name = key.rpartition("/")
    words = [word.lower() for word in _WORDS.findall(name)]
    before, last = _last_words(words)
    if (before, last) in _MISLEADING_ENDS or (last == "key" and "pagerduty" in key.lower()):
        return True
    if last in _DESCRIBING_WORDS or last.endswith(("file", "name", "path")):
        return False
    joined = "".join(words)
    return bool(
        _PASSWORD.search(prefix.lower() + joined)
        or _CREDENTIAL.search(joined)
        or not _CREDENTIAL_WORDS.isdisjoint(words)
        or last in _CREDENTIAL_LAST_WORDS
        or (last in ("key", "keys") and before not in _ORDINARY_KEYS)
    )


def _last_words(words: list[str]) -> tuple[str, str]:
    before, last = ["", "", *(words[:-1] if _FORM_WORDS & {*words[-1:]} else words)][-2:]
    if last not in _OTHER_WORDS and (joined := _JOINED.fullmatch(last)):
        return joined[1] or before, joined[2]
    return before, last


def _embeds_document(text: str) -> bool:
    if text in _SWITCHES:
        return False
    return bool(
        text[0] + text[-1] in ("{}", "[]")
        or _JSON.search(text)
        or ("\n" in text and _YAML_LINE.search(text))
    )


def _assigns_credential(found: re.Match[str]) -> bool:
    """`password=x`, `password: x`, `--password x`, `X-Password x` or `<password>x`."""
    key, text = found["key"], found.string
    if found["space"] and not key.startswith(("-", "X-", "x-")):
        return False
    if not suggests_credential(key) or found["value"].lower() in _SWITCHES:
        return False
    if not found["colon"] or _PASSWORD.search(key.lower()):
        return True
    if found["colon"] == ":":
        # Not a part of an ARN, a host with its port or an image with its tag.
        return bool(_LABELLED.match(text, found.start()))
    # Not an error such as "cannot get token: connection refused".
    return not _PROSE.match(text, found.end())


def _looks_random(run: str) -> bool:
    """Digests have one case, and names seldom change it. Random base64 changes between upper
    case, lower case and digits at two characters in three."""
    if run.islower() or run.isupper():
        return False
    upper, lower = sum(map(str.isupper, run)), sum(map(str.islower, run))
    return min(upper, lower) * 6 >= len(run) and len(_ONE_CLASS.findall(run)) * 7 >= len(run) * 3
