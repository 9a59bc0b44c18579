"""Values at the edges of their types, and random damage to texts and JSON."""

import math

TEXTS = (
    *("", " ", "\0", "a\0b", "\n", "a\r\nb: c", "\t", "\x7f", "\x85", "\u2028", "\ufeff", "\uffff"),
    *("é", "İ", "ß", "ǆ", "\u202eabc", "e\u0301", "😀", "\U0010ffff", "٣", "²", "\uff11", "\ud800"),
    *("a" * 63, "a" * 64, "a" * 254, "é" * 1000, "😀" * 1000, "a" * 70_000, "9" * 5000, "a." * 126),
    *("$", "$gt", "$$ROOT", "a.b", ".", "..", "a.", "_id", "__proto__", "../x", "/", "\\", "-"),
    *("%", "%00", "%s", "{0}", "{", "${name}", "{{ . }}", "'", '"', "********", "null", "~", "*"),
    *("(", "[", "(a+)+$", "\\Q", "(?i", "a{99999}", "\\C", "a=b,", "a in (", "!", "a notin ()"),
    *("0", "-1", "1e999", "1e-999", "NaN", "inf", "0x10", "1_0", "1.5", "9" * 30, "1e999999999"),
    *("0Gi", "1Ei", "9999999999Ei", "1m", "1.34", "v1.34.3", "1.999.0", "^1", ">=1 <0", "1.x || *"),
    *("0.0.0.0/0", "10.0.0.0/8", "10.0.0.1/32", "10.9.0.0/31", "255.255.255.255/32", "::/0"),
    *("10.0.0.0/33", "240.0.0.0/4", "fd00::/8", "fe80::1%lo", "::1", "1.2.3", "203.0.113.7"),
    *("a.invalid", "*.a.invalid", "xn--.invalid", "xn--a.invalid", "é.invalid", "a..invalid"),
    *("a.invalid:0", "a.invalid:65536", "a.invalid:²", "[::1]:1", "[", ":1", "a.invalid:51820"),
    *("https://", "https://[", "https://[::1", "https://[a]", "https://a.invalid:99999"),
    *("https://a.invalid", "http://u:p@a.invalid/%zz?#", "https://é.invalid/é", "https://\u2100"),
    *("https://xn--a.invalid", f"https://{'a' * 64}.invalid", "https://.", "https://0x7f.1:1"),
    *("oci://a.invalid/a", "oci://", "socks5://a.invalid:1", "builtin://charts", "file:///none"),
    *("A" * 43 + "=", "/" * 43 + "=", "====", "a: &a [*a]", 'a: "\\ud800"', "? [a]\n: b", "---"),
    "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
)
DATES = (
    *("0001-01-01T00:00:00Z", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59.999999Z"),
    *("9999-12-31T23:59:59-23:59", "1969-12-31T23:59:59Z", "2999-02-29T00:00:00Z", "2999-01-01"),
    *("2999-06-30T23:59:60Z", "2999-01-01T00:00:00", "0000-01-01T00:00:00Z", 253402300799, -1e11),
)
INTEGERS = (0, 1, -1, 2, 3, 7, 28, 32, 33, 100, 1000, 1001, 65535, 65536, 2**31 - 1, -(2**31))
NUMBERS = (
    *(*INTEGERS, 2**31, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1, 2**64, -(2**63) - 1, 10**400),
    *(0.5, -0.0, 1e308, -1e308, 5e-324, math.inf, math.nan),
)


def text(chance, was=None):
    odd = chance.choice(TEXTS)
    return edited(chance, was) if isinstance(was, str) and chance.random() < 0.3 else odd


def edited(chance, was, insertions=TEXTS):
    """One cut, insertion or repeat."""
    start = chance.randint(0, len(was))
    end = min(len(was), start + chance.choice((0, 0, 1, 1, 4, 40, len(was))))
    return (
        was[:start]
        + chance.choice((chance.choice(insertions), was[start:end] * 2, was[:0]))
        + was[end:]
    )


def json_value(chance, depth=2):
    roll = chance.random()
    if roll < 0.35:
        return text(chance)
    if roll < 0.55:
        return chance.choice(NUMBERS)
    if roll < 0.6:
        return chance.choice(DATES)
    if roll < 0.75 or not depth:
        return chance.choice(
            (None, True, False, [], {}, [None], [[]], nested(chance.choice((40, 90))))
        )
    if roll < 0.85:
        return [json_value(chance, depth - 1) for _ in range(chance.randint(1, 3))]
    return json_object(chance, depth - 1)


def json_object(chance, depth=1):
    key = chance.choice((text(chance), "key", "example.com/a.b"))
    return {key: chance.choice(("value", text(chance), json_value(chance, depth)))}


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def damaged(chance, value):
    """A copy that differs in one place."""
    if not (isinstance(value, dict | list) and value) or chance.random() < 0.04:
        is_kept_text = isinstance(value, str) and chance.random() < 0.7
        return text(chance, value) if is_kept_text else json_value(chance)
    copy = value.copy()
    places = list(copy) if isinstance(copy, dict) else range(len(copy))
    (place,) = chance.choices(places, [_leaves(copy[each]) for each in places])
    roll = chance.random()
    if roll < 0.04:
        del copy[place]
    elif roll < 0.08 and isinstance(copy, dict):
        copy |= json_object(chance)
    elif roll < 0.08:
        copy.append(copy[place])
    else:
        copy[place] = damaged(chance, copy[place])
    return copy


def _leaves(value):
    if not isinstance(value, dict | list):
        return 1
    return max(1, sum(map(_leaves, value.values() if isinstance(value, dict) else value)))
