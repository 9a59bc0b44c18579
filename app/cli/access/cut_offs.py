"""`fleetgraph cut-off`."""

from typing import Annotated

import typer

from app.cli.connection import Connect, calls_api, not_empty

_FIELDS = "subject displayName everyAccount creationTime createdBy { userName }"
_CUT_OFF = f"""mutation ($who: String!) {{
  infra_cutOffSubject(subject: $who) {{ cutOff {{ {_FIELDS} }} tokenIds deviceNames }}
}}"""
_LIFT = "mutation ($who: String!) { infra_liftCutOff(subject: $who) }"
_LIST = f"{{ infra_listCutOffs {{ {_FIELDS} }} }}"


@calls_api
def cut_off(
    connect: Connect,
    subject: Annotated[
        str | None,
        typer.Argument(
            callback=not_empty,
            help="A name or address at the issuer, or oidc:ISSUER#SUB. Without it: list them.",
        ),
    ] = None,
    lift: Annotated[bool, typer.Option("--lift", help="Let the subject sign in again.")] = False,
) -> None:
    """End a sign-in subject's JWTs, sessions and kubeconfigs at once. For admins."""
    from app.cli.client.terminal import note, one_line, say, table
    from app.cli.kinds.columns import AGE, Column

    if subject is None:
        if lift:
            raise typer.BadParameter("--lift needs a subject.")
        columns = (
            Column("SUBJECT", "subject"),
            Column("NAME", "displayName"),
            Column("WHERE", "everyAccount", _where),
            Column("BY", "createdBy.userName"),
            AGE,
        )
        if rows := [[it.cell(each) for it in columns] for each in connect().one(_LIST)]:
            say(table([[it.header for it in columns], *rows]))
        else:
            note("Nobody is cut off.")
    elif lift:
        connect().one(_LIFT, who=subject)
        say(one_line(f"{subject} may sign in again."))
    else:
        result = connect().one(_CUT_OFF, who=subject)
        record = result["cutOff"]
        say(one_line(f"{record['subject']} is cut off in {_where(record['everyAccount'])}."))
        for each in result["tokenIds"]:
            note(f"A token that it created still works: fleetgraph token revoke {each}")
        for each in result["deviceNames"]:
            note(f"Its VPN device still works: fleetgraph delete device {each}")


def _where(every_account: bool) -> str:
    return "every account" if every_account else "this account"
